/** One stack, through the Automation API. Nothing else in a pass starts Pulumi. */
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { type EngineEvent, LocalWorkspace, PulumiCommand, type Stack } from "@pulumi/pulumi/automation/index.js";
import { execa } from "execa";
import type { Report } from "../components/environment/report.ts";
import { type Directions, DIRECTIONS_VARIABLE } from "../components/kubernetes/directions.ts";
import { HoldfastError } from "../components/kubernetes/findings.ts";
import { patternsOf } from "../components/kubernetes/names.ts";
import { type Failure, failuresOf } from "./events.ts";
import { clearDeadLock } from "./locks.ts";
import type { Progress } from "./progress.ts";
import { parseState, type State } from "./state.ts";
import { type Survey, withFormerIds } from "./survey.ts";

export interface EngineOptions {
  progress: Progress;
  /** Asks the engine to finish its running steps and stop. */
  signal?: AbortSignal;
}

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
  /** Applies to every run from when it is set. */
  survey: Survey = { away: new Map(), renames: new Map(), reconnects: false };

  private constructor(stack: Stack, folder: string, options: EngineOptions) {
    this.#stack = stack;
    this.#folder = folder;
    this.#options = options;
  }

  /** Creates the stack if it is new. */
  static async open(root: string, stackName: string, options: EngineOptions): Promise<Engine> {
    const pulumiCommand = await PulumiCommand.get().catch((error: Error) => {
      const fix = "Install it from https://www.pulumi.com/docs/install/.";
      throw new HoldfastError(`The Pulumi CLI cannot be run (${error.message.split("\n")[0]}). ${fix}`);
    });
    // The provider leaves a copy of the kubeconfig in the temporary folder, so each pass has one that is removed.
    const folder = await mkdtemp(join(tmpdir(), "holdfast-"));
    const envVars = { TMPDIR: folder, [DIRECTIONS_VARIABLE]: join(folder, "directions.json") };
    try {
      const where = { workDir: resolve(root), stackName };
      const stack = await LocalWorkspace.createOrSelectStack(where, { pulumiCommand, envVars });
      // After a run the SDK starts three more processes to fetch these, which a pass has no use for.
      Object.assign(stack, { outputs: async () => ({}), info: async () => undefined });
      return new Engine(stack, folder, options);
    } catch (error) {
      await rm(folder, { recursive: true, force: true });
      throw explained(error);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await rm(this.#folder, { recursive: true, force: true });
  }

  async projectName(): Promise<string> {
    return (await this.#stack.workspace.projectSettings()).name;
  }

  /** Decrypting costs a second with a passphrase, so it is done only when asked for. */
  async state({ decrypted = false } = {}): Promise<State> {
    const exported = await this.#stackCommand("export", ...(decrypted ? ["--show-secrets"] : []));
    return parseState((JSON.parse(exported) as { deployment?: unknown }).deployment);
  }

  /** Its secrets stay encrypted throughout, which the SDK's own export and import do not allow. */
  async editState(edit: (exported: unknown) => unknown): Promise<void> {
    const file = join(this.#folder, "state.json");
    await writeFile(file, JSON.stringify(edit(JSON.parse(await this.#stackCommand("export")))));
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

  up(directions: Given, onEvent: (event: EngineEvent) => void): Promise<Run> {
    return this.#run(directions, (options) => this.#stack.up({ ...options, continueOnError: true }), onEvent);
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
    const { signal, progress } = this.#options;
    if (signal?.aborted) throw new HoldfastError("Stopped.");
    const away = [...this.survey.away.keys()];
    const [held, approved] = [directions.held, directions.approved].map((ids = []) => withFormerIds(ids, this.survey));
    await writeFile(join(this.#folder, "directions.json"), JSON.stringify({ ...directions, away, approved }));
    const events: EngineEvent[] = [];
    try {
      await start({
        refresh: true,
        color: "never",
        exclude: [
          ...held!.flatMap(patternsOf),
          ...away.flatMap((name) => [`**::${name}/**`, `**$pulumi:providers:kubernetes::${name}`]),
        ],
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
      if (await clearDeadLock(this.#stack, String(error), progress)) return this.#run(directions, start, onEvent);
      const failures = failuresOf(events);
      return { events, failures: failures.length > 0 ? failures : [{ message: explained(error).message }] };
    }
  }
}

interface RunOptions {
  refresh: true;
  color: "never";
  exclude?: string[];
  runProgram?: boolean;
  signal?: AbortSignal;
  onEvent(event: EngineEvent): void;
}

/** The SDK's message repeats the command line and all of its output. The CLI's own words are the useful part. */
function explained(error: unknown): HoldfastError {
  const { message } = error as Error;
  const said = /^error: (.+(?:\n {2}.+)*)/m.exec(message)?.[1] ?? message;
  return new HoldfastError(`Pulumi failed: ${said}`);
}
