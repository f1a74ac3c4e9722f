/** One stack, through the Automation API. Nothing else in a pass starts Pulumi. */
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { type EngineEvent, LocalWorkspace, PulumiCommand, Stack } from "@pulumi/pulumi/automation/index.js";
import { once } from "es-toolkit/function";
import { isEqual } from "es-toolkit/predicate";
import { execa } from "execa";
import type { Report } from "../components/environment/report.ts";
import { type Directions, DIRECTIONS_VARIABLE } from "../components/kubernetes/directions.ts";
import { HoldfastError } from "../components/kubernetes/findings.ts";
import { clusterOfId, patternsOf } from "../components/kubernetes/names.ts";
import { parseState, type State } from "../components/runtime/state.ts";
import { locateStack } from "./backend/locate.ts";
import type { StoredStack } from "./backend/stack.ts";
import { type Failure, failuresOf } from "./events.ts";
import { type Fenced, type Holder, holdersOf, isDead, Locked } from "./locks.ts";
import type { Progress } from "./progress.ts";
import { openProject, type Project } from "./project.ts";
import type { Scope } from "./scope.ts";
import type { StateEdit } from "./state-edits.ts";
import { type Survey, withFormerIds } from "./survey.ts";

export interface EngineOptions {
  progress: Progress;
  /** Asks the engine to finish its running steps and stop. */
  signal?: AbortSignal;
  /** Engines on other hosts whose locks may be removed. */
  fenced?: Fenced[];
}

/** Starts a process, once. */
export const findPulumi = once(() =>
  PulumiCommand.get().catch((error: Error) => {
    const fix = "Install it from https://www.pulumi.com/docs/install/.";
    throw new HoldfastError(`The Pulumi CLI cannot be run (${error.message.split("\n")[0]}). ${fix}`);
  }),
);

export interface Run {
  events: EngineEvent[];
  /** Empty when it succeeded. */
  failures: Failure[];
}

type Given = Partial<Omit<Directions, "report">>;

export class Engine {
  readonly #stack: Stack;
  readonly #folder: string;
  readonly #options: EngineOptions;
  readonly project: Project;
  /** The stack's files, where they can be read without starting Pulumi. */
  readonly stored: StoredStack | undefined;
  /** These apply to every run from when they are set. */
  scope?: Scope;
  perishable: string[] = [];
  survey: Survey = { away: new Map(), renames: new Map(), reconnects: false };

  private constructor(stack: Stack, folder: string, options: EngineOptions, project: Project, stored?: StoredStack) {
    this.project = project;
    this.stored = stored;
    this.#stack = stack;
    this.#folder = folder;
    this.#options = options;
  }

  /** With `create`, makes the stack if it is new. */
  static async open(root: string, stackName: string, options: EngineOptions, { create = true } = {}): Promise<Engine> {
    const [pulumiCommand, project] = await Promise.all([findPulumi(), openProject(root)]);
    // Whatever keeps us from the backend, Pulumi either gets past or explains better.
    const stored = await locateStack(project, stackName).catch(() => undefined);
    const exists = await stored?.version().catch(() => undefined);
    // The provider leaves a copy of the kubeconfig in the temporary folder, so each pass has one that is removed.
    const folder = await mkdtemp(join(tmpdir(), "holdfast-"));
    const envVars = { TMPDIR: folder, [DIRECTIONS_VARIABLE]: join(folder, "directions.json") };
    try {
      const workspace = await LocalWorkspace.create({ workDir: resolve(root), pulumiCommand, envVars });
      // Every command names its stack, so selecting it only shows whether it exists.
      if (exists) workspace.selectStack = async () => {};
      const stack = await (create ? Stack.createOrSelect(stackName, workspace) : Stack.select(stackName, workspace));
      // After a run the SDK starts three more processes to fetch these, which a pass has no use for.
      Object.assign(stack, { outputs: async () => ({}), info: async () => undefined });
      return new Engine(
        stack,
        folder,
        options,
        project,
        exists || (await stored?.version().catch(() => undefined)) ? stored : undefined,
      );
    } catch (error) {
      await rm(folder, { recursive: true, force: true });
      throw explained(error);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await rm(this.#folder, { recursive: true, force: true });
  }

  /** Throws `Locked` if an update is under way. Where locks cannot be seen, the engine finds out when it writes. */
  async requireUnlocked(): Promise<void> {
    await this.#clearDead((await this.stored?.locks()) ?? []);
  }

  /** `cancel` removes every lock and stops nobody, so it is used only when every holder is dead. */
  async #clearDead(holders: Holder[]): Promise<boolean> {
    if (holders.length === 0) return false;
    const alive = holders.find((holder) => !isDead(holder, this.#options.fenced));
    if (alive) throw new Locked(alive, this.#stack.name);
    // An update that has just ended is dead too, and another may have started since.
    const now = await this.stored?.locks();
    if (
      now &&
      !isEqual(
        now.map(({ pid }) => pid),
        holders.map(({ pid }) => pid),
      )
    )
      return (await this.#clearDead(now), true);
    await this.#stack.cancel().catch((error: unknown) => {
      throw explained(error);
    });
    const [{ pid, host }] = holders as [Holder];
    this.#options.progress.note(`Removed the lock of an update that was killed (pid ${pid} on ${host}).`);
    return true;
  }

  /** Decrypting costs a second with a passphrase, so it is done only when asked for. */
  async state({ decrypted = false } = {}): Promise<State> {
    if (this.stored && !decrypted) return parseState(await this.stored.deployment());
    const exported = await this.#stackCommand("export", ...(decrypted ? ["--show-secrets"] : []));
    return parseState((JSON.parse(exported) as { deployment?: unknown }).deployment);
  }

  /** Its secrets stay encrypted throughout, which the SDK's own export and import do not allow. */
  async editState(edit: StateEdit): Promise<void> {
    const file = join(this.#folder, "state.json");
    const version = await this.stored?.version();
    await writeFile(file, JSON.stringify(edit(JSON.parse(await this.#stackCommand("export")))));
    // Pulumi holds no lock between the two.
    await this.requireUnlocked();
    if (version !== (await this.stored?.version()))
      throw new HoldfastError("Another update changed the stack meanwhile. Run it again.");
    await this.#stackCommand("import", "--file", file);
  }

  async #stackCommand(...args: string[]): Promise<string> {
    const { workDir: cwd, envVars } = this.#stack.workspace;
    const env = { ...envVars, PULUMI_SKIP_UPDATE_CHECK: "true" };
    const command = ["stack", ...args, "--stack", this.#stack.name, "--non-interactive"];
    const { failed, stdout, stderr } = await execa("pulumi", command, { cwd, env, reject: false, maxBuffer: Infinity });
    // Its output is state, which an error must not quote.
    if (failed) throw explained(new Error(stderr));
    return stdout;
  }

  /** `report` is missing if the program failed before its guards had run. */
  async preview(directions: Given): Promise<Run & { report?: Report }> {
    const file = join(this.#folder, "report.json");
    await writeFile(file, "null");
    const run = await this.#run({ ...directions, report: file }, (options) => this.#stack.preview(options));
    // Without its last event the stream may have lost others, and would read as "no changes".
    if (run.failures.length === 0 && !run.events.some((event) => event.summaryEvent)) {
      throw new HoldfastError("Pulumi's preview ended without a summary, so it cannot be trusted. Run it again.");
    }
    return { ...run, report: (JSON.parse(await readFile(file, "utf8")) as Report | null) ?? undefined };
  }

  /**
   * It stops at the first failure. Told to continue, the engine would go on to its deletions, and would store what is
   * excluded ahead of a failed resource that it depends on, which leaves state invalid.
   */
  up(directions: Given, onEvent: (event: EngineEvent) => void): Promise<Run> {
    return this.#run(directions, (options) => this.#stack.up(options), onEvent);
  }

  destroy(onEvent: (event: EngineEvent) => void): Promise<Run> {
    return this.#run({}, (options) => this.#stack.destroy(options), onEvent);
  }

  /** Pulumi keeps the note of an interrupted create for good, even after the resource has been made. */
  forgetPendingCreates(held: string[]): Promise<Run> {
    return this.#run({ held }, ({ refresh: _implied, ...options }) =>
      this.#stack.refresh({ ...options, clearPendingCreates: true }),
    );
  }

  async #run(
    directions: Partial<Directions>,
    start: (options: RunOptions) => Promise<unknown>,
    onEvent?: (event: EngineEvent) => void,
  ): Promise<Run> {
    const { signal } = this.#options;
    if (signal?.aborted) throw new HoldfastError("Stopped.");
    const away = [...this.survey.away.keys()];
    const [held, approved] = [directions.held, directions.approved].map((ids = []) => withFormerIds(ids, this.survey));
    await writeFile(
      join(this.#folder, "directions.json"),
      JSON.stringify({ ...directions, away, approved, perishable: this.perishable, only: this.scope?.read }),
    );
    const events: EngineEvent[] = [];
    try {
      await start({
        refresh: true,
        color: "never",
        ...selectionOf(this.scope, held!, away),
        // Otherwise the refresh would use the context and the kubeconfig that state has.
        runProgram: this.survey.reconnects || undefined,
        // The SDK never removes its listener, so each run gets a signal of its own.
        signal: signal && AbortSignal.any([signal]),
        onEvent(event) {
          events.push(event);
          onEvent?.(event);
        },
      });
      return { events, failures: [] };
    } catch (error) {
      if (signal?.aborted) throw new HoldfastError("Stopped. The next pass carries on from here.");
      if (await this.#clearDead(holdersOf(String(error)))) return this.#run(directions, start, onEvent);
      const failures = failuresOf(events);
      return { events, failures: failures.length > 0 ? failures : [{ message: explained(error).message }] };
    }
  }
}

/** The engine takes targets or exclusions, but not both. */
function selectionOf(scope: Scope | undefined, held: string[], away: string[]): Pick<RunOptions, "target" | "exclude"> {
  const isLeftOut = (id: string) => held.includes(id) || away.includes(clusterOfId(id));
  if (scope && !scope.targets.some(isLeftOut)) return { target: scope.targets.flatMap(patternsOf) };
  const ofClusters = away.flatMap((name) => [`**::${name}/**`, `**$pulumi:providers:kubernetes::${name}`]);
  return { exclude: [...[...held, ...(scope?.others ?? [])].flatMap(patternsOf), ...ofClusters] };
}

interface RunOptions {
  refresh: true;
  color: "never";
  target?: string[];
  exclude?: string[];
  runProgram?: boolean;
  signal?: AbortSignal;
  onEvent(event: EngineEvent): void;
}

/** The SDK's message repeats the command line and all of its output. The CLI's own words are the useful part. */
function explained(error: unknown): HoldfastError {
  const { message } = error as Error;
  const signal = /Command was killed with (SIG\w+)/.exec(message)?.[1];
  if (signal) return new HoldfastError(`Pulumi was killed with ${signal}. The next pass carries on from here.`);
  const said = /^error: (.+(?:\n {2}.+)*)/m.exec(message)?.[1] ?? message;
  return new HoldfastError(`Pulumi failed: ${said}`);
}
