/** `npm run soak:faults`: the service on the example environments, under random faults. */
import { cp, glob, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { countBy } from "es-toolkit/array";
import { set } from "es-toolkit/compat";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { locateStack } from "../../automation/pulumi/backends/locate.ts";
import { openProject } from "../../automation/pulumi/project.ts";
import type { Backup } from "../../components/core/backups.ts";
import { ApiError, Unreachable } from "../../components/core/errors.ts";
import { valuesOf } from "../../components/core/secrets.ts";
import { CHECKOUT, eventually, TestProject } from "../support/project.ts";
import { keepPublishing } from "../support/rabbitmq.ts";
import { deployment, TestService } from "../support/service.ts";
import { ENVIRONMENTS, FAULTS, PLANTED } from "./faults.ts";
import { VICTIM, witness } from "./losses.ts";
import type { World } from "./world.ts";

const SEED = Number(process.env.HOLDFAST_TEST_SEED ?? 1);
const COUNT = Number(process.env.HOLDFAST_SOAK_FAULTS ?? 200);
const [LONGEST_CALM_MS, CONVERGE_SECONDS] = [6_000, 1_200];

const say = (text: string) => console.log(`${new Date().toISOString().slice(11, 19)} ${text}`);

async function withExamples(): Promise<TestProject> {
  const project = await TestProject.create("soak");
  await cp(join(CHECKOUT, "stacks"), join(project.root, "stacks"), { recursive: true });
  const file = join(project.root, "stacks/prod/backups.yaml");
  await writeFile(
    file,
    (await readFile(file, "utf8"))
      .replace("15 * * * *", "*/2 * * * *")
      .replace("backupRetention: 24", "backupRetention: 500"),
  );
  const app = set(deployment("app", 1), "spec.template.spec.containers[0].env", [
    { name: "API_TOKEN", value: `${PLANTED}-in-a-manifest` },
  ]);
  await writeFile(
    join(project.root, "stacks/staging/app.yaml"),
    stringify(set(app, "metadata.namespace", VICTIM.name)),
  );
  return project;
}

async function dataOf({ cluster }: TestProject) {
  const list = async (kind: string) =>
    (await Promise.all(ENVIRONMENTS.map((namespace) => cluster.list({ apiVersion: "v1", kind, namespace })))).flat();
  const secrets = (await list("Secret")).flatMap((secret) => Object.entries(valuesOf(secret)));
  return {
    claims: (await list("PersistentVolumeClaim")).flatMap(({ metadata: { name, namespace, uid } }) =>
      namespace === VICTIM.name && name.startsWith("persistence-") ? [] : uid,
    ),
    credentials: secrets.flatMap(([key, value]) => (/password|cookie/i.test(key) ? value! : [])),
  };
}

async function goodBackups(project: TestProject): Promise<string[]> {
  const { stdout } = await project.run(join(CHECKOUT, "bin/holdfast"), ["backup", "list", "prod", "events", "--json"]);
  const { schedules = [] } = JSON.parse(stdout) as { schedules?: { backups: Backup[] }[] };
  return schedules.flatMap(({ backups }) => backups.flatMap(({ name, phase }) => (phase === "Succeeded" ? name : [])));
}

async function textUnder(...folders: string[]): Promise<string> {
  const texts: string[] = [];
  for await (const entry of glob(
    folders.map((folder) => `${folder}/**/*`),
    { withFileTypes: true },
  )) {
    if (entry.isFile()) texts.push(await readFile(join(entry.parentPath, entry.name), "utf8"));
  }
  return texts.join("\n");
}

test(
  `converges unaided after ${COUNT} faults, and loses nothing`,
  { timeout: 4 * CONVERGE_SECONDS * 1_000 + COUNT * 30_000 },
  async () => {
    const project = await withExamples();
    onTestFinished(() => project.dispose());
    const services = [await TestService.start(project, ENVIRONMENTS)];
    const world: World = {
      project,
      service: services[0]!,
      isLosing: false,
      reportedAfter: [],
      restart: async () => void services.push((world.service = await TestService.start(project, ENVIRONMENTS))),
    };
    const converged = () =>
      eventually(async () => {
        for (const name of ENVIRONMENTS) {
          const { state, message, running, counts } = await world.service.detail({ name });
          expect([state, running, counts.healthy], `${name}: ${message}`).toEqual([
            "Converged",
            undefined,
            counts.manifests,
          ]);
        }
      }, CONVERGE_SECONDS);
    await converged();
    const holdfast = (...args: string[]) => project.run(join(CHECKOUT, "bin/holdfast"), args);
    expect((await holdfast("backup", "run", VICTIM.name, "events")).code).toBe(0);
    const seen = witness(world, ENVIRONMENTS);
    onTestFinished(seen.stop);
    const before = await dataOf(project);
    const login = await project.cluster.get({
      apiVersion: "v1",
      kind: "Secret",
      namespace: "dev",
      name: "events-default-user",
    });
    const client = keepPublishing(project, "soak", { url: valuesOf(login).connection_string });
    onTestFinished(client.stop);

    const kinds = fc.oneof(
      ...Object.entries(FAULTS).map(([name, [weight]]) => ({ weight, arbitrary: fc.constant(name) })),
    );
    const fraction = fc.nat(999_999).map((number) => number / 1e6);
    const draws = await fc.sample(fc.noBias(fc.tuple(kinds, fraction, fraction)), { seed: SEED, numRuns: COUNT * 3 });
    const [struck, backups, started] = [[] as string[], new Set<string>(), Date.now()];
    for (const [name, chance, calm] of draws) {
      const isStruck = await FAULTS[name]![1](world, chance, struck.length).catch((error: unknown) => {
        if (error instanceof ApiError || error instanceof Unreachable) return false;
        throw error;
      });
      if (!isStruck) continue;
      say(`${struck.push(name)}: ${name}`);
      if (struck.length % 25 === 0 || struck.length === COUNT)
        for (const backup of await goodBackups(project)) backups.add(backup);
      if (name.includes("secret is set") && !world.person)
        world.person = holdfast("plan", VICTIM.name).then(() => (world.person = undefined));
      if (struck.length === COUNT) break;
      await sleep(calm * LONGEST_CALM_MS);
    }
    const ended = Date.now();
    await world.person;
    // A save is noticed a moment later.
    await sleep(3_000);
    await converged();
    const recovery = (Date.now() - ended) / 1_000;
    say(`Converged ${recovery.toFixed(0)} s after the last fault.`);

    await seen.stop();
    expect([...seen.falseLosses]).toEqual([]);
    expect(await world.service.stop()).toBe(0);
    expect(services.flatMap((service) => service.processes())).toEqual([]);
    for (const name of ENVIRONMENTS) {
      expect(await (await locateStack(await openProject(project.root), name))!.locks()).toEqual([]);
      const { code, output } = await holdfast("plan", name);
      expect(code, output).toBe(0);
      await holdfast("status", name);
    }
    const messages = await client.expectNoneLost();
    expect(await dataOf(project)).toEqual({
      claims: expect.arrayContaining(before.claims),
      credentials: before.credentials,
    });
    expect(await goodBackups(project)).toEqual(expect.arrayContaining([...backups]));
    const folders = [
      join(fileURLToPath(process.env.PULUMI_BACKEND_URL!), ".pulumi"),
      join(process.env.PULUMI_HOME!, "logs"),
      join(project.root, ".holdfast"),
    ];
    const written = [
      project.transcript,
      ...services.map(({ output }) => output),
      ...seen.answers,
      await textUnder(...folders),
    ].join("\n");
    expect(
      before.credentials.filter((secret) => written.includes(secret) || written.includes(btoa(secret))).length,
    ).toBe(0);
    const planted = written.indexOf(PLANTED);
    expect(planted < 0 ? "" : written.slice(Math.max(0, planted - 1_000), planted + 200)).toBe("");

    const passes = services.flatMap(({ logs }) => logs.filter(({ msg }) => msg === "a pass ended"));
    const kept = {
      messages,
      claims: before.claims.length,
      credentials: before.credentials.length,
      backups: backups.size,
    };
    const figures = {
      seed: SEED,
      minutes: Math.round((ended - started) / 60_000),
      recovery,
      lossesReportedAfter: world.reportedAfter,
      kept,
      searchedMB: Math.round(written.length / 1e6),
    };
    console.log({
      ...figures,
      passes: countBy(passes, ({ result }) => String(result)),
      faults: countBy(struck, (name) => name),
    });
    expect([struck.length, Math.min(...Object.values(kept)) > 0]).toEqual([COUNT, true]);
  },
);
