/** A user's project in a temporary folder, with one environment in a namespace of its own in the sandbox. */
import { randomBytes } from "node:crypto";
import { cp, mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { expect } from "vitest";
import { parse, stringify } from "yaml";
import type { ManifestStatus } from "../../automation/commands/status.ts";
import type { Outcome } from "../../automation/plan/pass.ts";
import type { Plan } from "../../automation/plan/plan.ts";
import { isRefusal } from "../../components/core/findings.ts";
import type { KubeObject, Live, ObjectRef } from "../../components/core/objects.ts";
import { ClusterClient } from "../../components/kubernetes/client/cluster.ts";

/** The holdfast that the projects run. Recording a release's fixture names a checkout of that release. */
export const CHECKOUT = resolve(process.env.HOLDFAST_TEST_CHECKOUT ?? join(import.meta.dirname, "../.."));

export interface Ran {
  code: number;
  stdout: string;
  /** Both streams. */
  output: string;
}

const API_VERSIONS: Partial<Record<string, string>> = {
  StatefulSet: "apps/v1",
  Deployment: "apps/v1",
  PodDisruptionBudget: "policy/v1",
  CronJob: "batch/v1",
  Job: "batch/v1",
  NetworkPolicy: "networking.k8s.io/v1",
  Role: "rbac.authorization.k8s.io/v1",
};

export class TestProject {
  readonly root: string;
  /** Of the environment, and of its namespace. */
  readonly name: string;
  readonly cluster = new ClusterClient({ context: "sandbox" });
  /** Everything that any command has printed. */
  transcript = "";
  /** Run before the namespace is deleted. */
  readonly cleanUps: (() => Promise<unknown>)[] = [];

  private constructor(root: string, name: string) {
    this.root = root;
    this.name = name;
  }

  static create(purpose: string): Promise<TestProject> {
    return TestProject.named(`${purpose}-${randomBytes(2).toString("hex")}`);
  }

  static async named(name: string): Promise<TestProject> {
    const project = new TestProject(await mkdtemp(join(tmpdir(), "holdfast-test-")), name);
    const { root } = project;
    await mkdir(join(root, "stacks"));
    await mkdir(join(root, "node_modules"));
    await symlink(CHECKOUT, join(root, "node_modules/holdfast"));
    await symlink(join(CHECKOUT, "node_modules/@pulumi"), join(root, "node_modules/@pulumi"));
    for (const file of ["Pulumi.yaml", "stacks/index.ts"]) await cp(join(CHECKOUT, file), join(root, file));
    await writeFile(join(root, "package.json"), JSON.stringify({ type: "module" }));
    return project.#begin();
  }

  /** Another environment of the same project. It goes when this one does. */
  sibling(purpose: string): Promise<TestProject> {
    const other = new TestProject(this.root, `${purpose}-${randomBytes(2).toString("hex")}`);
    this.cleanUps.push(() => other.#empty());
    return other.#begin();
  }

  /** The same environment in a second checkout. */
  async copy(): Promise<TestProject> {
    const other = new TestProject(await mkdtemp(join(tmpdir(), "holdfast-test-")), this.name);
    await cp(this.root, other.root, { recursive: true, filter: (path) => !path.endsWith(".holdfast") });
    this.cleanUps.push(() => rm(other.root, { recursive: true }));
    return other;
  }

  async #begin(): Promise<TestProject> {
    await mkdir(join(this.root, "stacks", this.name));
    await this.configure({ "holdfast:clusters": { local: { context: "sandbox" } } });
    await this.write("namespace", { apiVersion: "v1", kind: "Namespace", metadata: { name: this.name } });
    return this;
  }

  /** Lays `config` over the stack's settings. */
  async configure(config: Record<string, unknown>): Promise<void> {
    const file = join(this.root, "stacks", `Pulumi.${this.name}.yaml`);
    const before = parse(await readFile(file, "utf8").catch(() => "{}")) as { config?: object };
    await writeFile(file, stringify({ ...before, config: { ...before.config, ...config } }));
  }

  fileOf(stem: string): string {
    return join(this.root, "stacks", this.name, `${stem}.yaml`);
  }

  /** Saves manifests as one file, in the environment's namespace unless they say otherwise. */
  async write(stem: string, ...manifests: KubeObject[]): Promise<void> {
    const placed = manifests.map((each) => ({ ...each, metadata: { namespace: this.name, ...each.metadata } }));
    await writeFile(this.fileOf(stem), placed.map((each) => stringify(each, { version: "1.1" })).join("---\n"));
  }

  remove(stem: string): Promise<void> {
    return rm(this.fileOf(stem));
  }

  async run(program: string, args: string[], env: Record<string, string> = {}): Promise<Ran> {
    const { exitCode, stdout, all } = await execa(program, args, {
      cwd: this.root,
      env,
      reject: false,
      all: true,
      stdin: "ignore",
    });
    this.transcript += `${all}\n`;
    if (process.env.HOLDFAST_TEST_LOG)
      console.log(`$ ${program} ${args.join(" ")}\n${args.includes("--json") ? all.replace(stdout, "") : all}`);
    return { code: exitCode ?? -1, stdout, output: all };
  }

  /** `holdfast <command> <this environment> <flags>` */
  holdfast(command: string, flags: string[] = [], env?: Record<string, string>): Promise<Ran> {
    return this.run(join(CHECKOUT, "bin/holdfast"), [...command.split(" "), this.name, ...flags], env);
  }

  pulumi(...args: string[]): Promise<Ran> {
    return this.run("pulumi", [...args, "--stack", this.name, "--non-interactive"]);
  }

  async plan(): Promise<Ran & { plan: Plan }> {
    const ran = await this.holdfast("plan", ["--json"]);
    return { ...ran, ...(JSON.parse(ran.stdout) as { plan: Plan }) };
  }

  async pass(command: "up" | "adopt" | "destroy", ...flags: string[]): Promise<Ran & Outcome> {
    const ran = await this.holdfast(command, [...flags, "--json"]);
    const outcome = JSON.parse(ran.stdout) as Outcome;
    // The plan is long, and would bury the reason in the message of a failed assertion.
    const refusals = outcome.plan?.manifests.flatMap(({ problems }) => problems.filter(isRefusal));
    return {
      ...ran,
      ...outcome,
      output: ran.output.replace(ran.stdout, JSON.stringify({ ...outcome, plan: undefined, refusals })),
    };
  }

  /** A pass that must succeed. */
  async up(...flags: string[]): Promise<Ran & Outcome> {
    const outcome = await this.pass("up", ...flags);
    expect(outcome.code, outcome.output).toBe(0);
    return outcome;
  }

  async expectNothingToDo(): Promise<void> {
    const { code, output } = await this.holdfast("plan");
    expect(code, output).toBe(0);
  }

  /** `label` is like `RabbitmqCluster r`, without the namespace. */
  async status(label: string): Promise<ManifestStatus> {
    const { stdout, output } = await this.holdfast("status", ["--json"]);
    const { environments } = JSON.parse(stdout) as { environments: { manifests: ManifestStatus[] }[] };
    const found = environments[0]?.manifests.find((each) => each.label === label.replace(" ", ` ${this.name}/`));
    if (!found) throw new Error(`No status for ${label}:\n${output}`);
    return found;
  }

  ref(kind: string, name: string): ObjectRef {
    return { apiVersion: API_VERSIONS[kind] ?? "v1", kind, name, namespace: this.name };
  }

  /** An object that must exist. */
  async get<Body = unknown>(kind: string, name: string): Promise<Live<Body>> {
    const object = await this.cluster.get<Body>(this.ref(kind, name));
    if (!object) throw new Error(`${kind} ${this.name}/${name} does not exist.`);
    return object;
  }

  list<Body = unknown>(kind: string): Promise<Live<Body>[]> {
    return this.cluster.list<Body>(this.ref(kind, ""));
  }

  /** By name. */
  async uids(kind: string): Promise<Record<string, string>> {
    return Object.fromEntries((await this.list(kind)).map(({ metadata }) => [metadata.name, metadata.uid]));
  }

  async kubectl(...args: string[]): Promise<string> {
    return (await execa("kubectl", ["--namespace", this.name, ...args])).stdout;
  }

  async expectValidState(): Promise<void> {
    const { code, output } = await this.pulumi("state", "repair", "--yes");
    expect([code, output]).toEqual([0, expect.stringContaining("already valid")]);
  }

  /** The text of every file that the backend has kept for this stack, its history included. */
  async storedState(): Promise<string> {
    const backend = fileURLToPath(process.env.PULUMI_BACKEND_URL!);
    const entries = await readdir(backend, { recursive: true, withFileTypes: true });
    const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
    return (
      await Promise.all(files.filter((file) => file.includes(this.name)).map((file) => readFile(file, "utf8")))
    ).join("\n");
  }

  /** Frees the machine at once: the pods are not waited for. */
  async dispose(): Promise<void> {
    for (const cleanUp of this.cleanUps.toReversed()) await cleanUp();
    await this.#empty();
    await rm(this.root, { recursive: true });
  }

  async #empty(): Promise<void> {
    await this.kubectl("delete", "statefulsets,deployments,cronjobs", "--all", "--cascade=orphan");
    await this.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false");
    await this.kubectl("delete", "namespace", this.name, "--wait=false", "--ignore-not-found");
  }
}

/** The plan of the manifest whose label ends in `/name`, or is `Kind name`. */
export function planOf({ plan }: { plan: Plan }, kind: string, name: string) {
  const found = plan.manifests.find(({ label }) => label.startsWith(`${kind} `) && label.split(/[ /]/).at(-1) === name);
  if (!found) throw new Error(`The plan has no ${kind} ${name}: ${JSON.stringify(plan)}`);
  return { ...found, said: found.problems.map(({ message, fix }) => `${message} ${fix}`).join("\n") };
}

/** Polls until `check` stops throwing. Vitest's own `waitFor` does not work in the benchmarks. */
export async function eventually<T>(check: () => Promise<T>, seconds = 120): Promise<T> {
  for (const deadline = Date.now() + seconds * 1_000; ; await sleep(500)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** `holdfast.dev/` annotations, as a manifest's metadata. */
export function options(values: Record<string, string>): { annotations: Record<string, string> } {
  return {
    annotations: Object.fromEntries(Object.entries(values).map(([key, value]) => [`holdfast.dev/${key}`, value])),
  };
}
