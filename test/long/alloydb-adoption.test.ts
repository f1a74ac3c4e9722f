import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { manifestsIn } from "../support/alloydb-manifests.ts";
import { Google } from "../support/alloydb.ts";
import { CHECKOUT, eventually, planOf, TestProject } from "../support/project.ts";

async function setUp(purpose: string) {
  const project = await TestProject.create(purpose);
  onTestFinished(() => project.dispose());
  return { project, google: new Google(project.name), ...manifestsIn(project.name) };
}

test("A5: after a kill while an instance's create is open, the next pass waits and adopts it", async () => {
  const { project, google, cluster, instance, user } = await setUp("alloy-kill");
  await google.set({ conflicts: true });
  await project.write("main", cluster("main"));
  await project.up();
  await google.writes();

  await google.set({ operationMs: 30_000 });
  await project.write("rest", instance("primary", "main", { machineConfig: { cpuCount: 2 } }), user("app", "main"));
  const pass = execa(join(CHECKOUT, "bin/holdfast"), ["up", project.name], {
    cwd: project.root,
    detached: true,
    reject: false,
  });
  await eventually(async () =>
    expect(await google.stored("main/instances/primary")).toMatchObject({ state: "CREATING" }),
  );
  process.kill(-pass.pid!, "SIGKILL");
  await pass;

  const outcome = await project.up();
  expect(planOf(outcome, "AlloyDBInstance", "primary").changes).toMatchObject([
    { subject: "wait, since primary is CREATING" },
    { action: "adopt" },
  ]);
  expect(await google.writes()).toEqual(["POST main/instances primary", "POST main/users app"]);
  await project.expectNothingToDo();
});

test("fault 4: what someone else made is refused until its export is adopted, with no difference and no write", async () => {
  const { project, google } = await setUp("alloy-adopt");
  const [clusters, network] = [google.name("").slice(0, -1), `projects/${project.name}/global/networks/default`];
  const labels = { team: "shop", "managed-by-cnrm": "true" };
  const policy = {
    enabled: true,
    quantityBasedRetention: { count: 3 },
    weeklySchedule: { daysOfWeek: ["MONDAY"], startTimes: [{}] },
  };
  const open = {
    enablePublicIp: true,
    authorizedExternalNetworks: [{ cidrRange: "203.0.113.0/24" }],
    allocatedIpRangeOverride: "range",
  };
  for (const id of ["one", "two"]) {
    await google.byHand(
      "POST",
      clusters,
      { clusterId: id },
      { networkConfig: { network }, labels, displayName: id, automatedBackupPolicy: policy },
    );
    await google.byHand(
      "POST",
      google.name(`${id}/instances`),
      { instanceId: "primary" },
      { instanceType: "PRIMARY", labels, networkConfig: open },
    );
  }
  await google.byHand(
    "POST",
    clusters,
    { clusterId: "psc" },
    { networkConfig: { network }, pscConfig: { pscEnabled: true } },
  );
  await google.byHand(
    "POST",
    google.name("one/instances"),
    { instanceId: "pool" },
    { instanceType: "READ_POOL", readPoolConfig: { nodeCount: 2 } },
  );
  await google.byHand("POST", google.name("one/users"), { userId: "ci@shop.iam" }, { userType: "ALLOYDB_IAM_USER" });
  await google.byHand(
    "POST",
    google.name("one/users"),
    { userId: "app" },
    { userType: "ALLOYDB_BUILT_IN", password: "theirs" },
  );

  const exported = await project.holdfast("export", ["--from", clusters.replace("/clusters", ""), "-n", project.name]);
  expect(exported.output).toContain("clusters/psc is left out");
  expect(exported.stdout).not.toMatch(/managed-by-cnrm|theirs|uid|ipAddress/);
  await writeFile(project.fileOf("exported"), exported.stdout);
  expect(planOf(await project.plan(), "AlloyDBCluster", "one").said).toContain("exists, but holdfast did not make it");

  const adopted = await project.pass("adopt", "--yes");
  expect(adopted.code, adopted.output).toBe(0);
  const changes = adopted.plan.manifests
    .filter(({ label }) => label.startsWith("AlloyDB"))
    .flatMap((each) => each.changes);
  expect(changes).toEqual(Array.from({ length: 7 }, () => expect.objectContaining({ action: "adopt", fields: [] })));
  await project.expectNothingToDo();
  expect(await google.writes()).toEqual([]);
});

test("the components work in a program of one's own, and a stack without them never loads @pulumi/gcp", async () => {
  const { project, google, cluster } = await setUp("alloy-program");
  const program = `
    import { createRequire } from "node:module";
    import { AlloyDBCluster, AlloyDBInstance, Environment } from "holdfast";
    const environment = new Environment("${project.name}");
    if (process.env.WITH_ALLOYDB) {
      const metadata = { namespace: "${project.name}" };
      const main = new AlloyDBCluster("main", { metadata, spec: ${JSON.stringify(cluster("main").spec)} });
      new AlloyDBInstance("primary", { metadata, spec: { clusterRef: { external: main.name }, instanceType: "PRIMARY" } });
    }
    const loaded = () => Object.keys(createRequire(import.meta.url).cache).filter((file) => /@pulumi.gcp|google-auth/.test(file));
    process.on("exit", () => console.log("Google's modules:", loaded().length));
  `;
  await writeFile(join(project.root, "stacks/index.ts"), program);
  await project.configure({ "kubernetes:context": "sandbox" });
  await project.pulumi("stack", "init");
  const up = (env = {}) => project.run("pulumi", ["up", "--yes", "--skip-preview", "--stack", project.name], env);
  expect((await up()).output).toContain("Google's modules: 0");
  const { code, output } = await up({ WITH_ALLOYDB: "yes" });
  expect(code, output).toBe(0);
  expect(output).toMatch(/Google's modules: [1-9]/);
  expect(await google.writes()).toEqual(["POST clusters main", "POST main/instances primary"]);
});
