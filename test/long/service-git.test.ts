/** Revisions from a git branch: a webhook, an environment that follows another, and a maintenance window. */
import { createHmac } from "node:crypto";
import type { V1Deployment } from "@kubernetes/client-node";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually, TestProject } from "../support/project.ts";
import { configMap, dataOf, deployment, TestService } from "../support/service.ts";

const SECRET = "shared";

let dev: TestProject;
let prod: TestProject;
let service: TestService;
let good: string;

async function commit(): Promise<string> {
  await dev.run("git", ["add", "Pulumi.yaml", "package.json", "stacks"]);
  await dev.run("git", ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message=change"]);
  return (await dev.run("git", ["rev-parse", "--short=12", "HEAD"])).stdout;
}

/** Polling is an hour apart, so only the webhook tells the service. */
async function push(): Promise<string> {
  const revision = await commit();
  const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", SECRET).update("{}").digest("hex")}` };
  expect((await service.fetch("/hooks/git", { method: "POST", token: "", body: "{}", headers })).status).toBe(202);
  return revision;
}

async function saveInBoth(colour: string, command = "sleep"): Promise<void> {
  const web = JSON.parse(
    JSON.stringify(deployment("web", 1)).replace('"sleep"', JSON.stringify(command)),
  ) as ReturnType<typeof deployment>;
  for (const each of [dev, prod]) await each.write("app", configMap("settings", { colour }), web);
}

const runs = (project: TestProject, revision: string) =>
  service.reaches(project, "Converged", (detail) => expect(detail.revision).toBe(revision));

beforeAll(async () => {
  dev = await TestProject.create("dev");
  prod = await dev.sibling("prod");
  await prod.configure({ "holdfast:policy": { follow: { environment: dev.name, after: "10s" } } });
  // This writes each stack's salt, which belongs in the repository.
  for (const each of [dev, prod]) await each.pulumi("stack", "init");
  await saveInBoth("red");
  await dev.run("git", ["init", "--initial-branch=main"]);
  good = await commit();
  service = await TestService.start(dev, [`--git=${dev.root}`, "--poll=1h"], {
    env: { HOLDFAST_WEBHOOK_SECRET: SECRET },
  });
});
afterAll(() => dev.dispose());

test("L8: prod keeps its version while a change fails in dev, says what it waits for, and takes the fix", async () => {
  await runs(prod, good);
  await saveInBoth("blue", "no-such-program");
  const bad = await push();
  await eventually(async () => expect(await service.metric("holdfast_unready_manifests", dev.name)).toBe(1));
  const { message, revision } = await service.reaches(prod, "Waiting");
  expect(message).toContain(`It keeps revision ${good} until ${bad} has been healthy in ${dev.name} for 10 s.`);
  expect(await service.passAfter(prod, () => service.request(prod, "reconcile"))).toMatchObject({ revision });
  expect([await dataOf(dev, "settings"), await dataOf(prod, "settings")]).toEqual([
    { colour: "blue" },
    { colour: "red" },
  ]);

  await saveInBoth("green");
  await runs(prod, await push());
  expect(await dataOf(prod, "settings")).toEqual({ colour: "green" });
  expect((await service.history(prod)).map((entry) => entry.revision)).not.toContain(bad);
});

test("a restart waits for its maintenance window, and a safe change does not", async () => {
  const opens = new Date((Math.floor(Date.now() / 60_000) + 2) * 60_000);
  await dev.configure({
    "holdfast:policy": { windows: [{ start: `${opens.getUTCMinutes()} * * * *`, duration: "10m" }] },
  });
  await saveInBoth("yellow", "/bin/sleep");
  await push();
  const command = async () =>
    (await dev.get<V1Deployment>("Deployment", "web")).spec?.template.spec?.containers[0]?.command?.[0];
  const { held } = await service.reaches(dev, "Held");
  expect([held?.opensAt, await dataOf(dev, "settings"), await command()]).toEqual([
    opens.toISOString(),
    { colour: "yellow" },
    "sleep",
  ]);
  await service.reaches(dev, "Converged");
  expect([Date.now() > opens.getTime(), await command()]).toEqual([true, "/bin/sleep"]);
});
