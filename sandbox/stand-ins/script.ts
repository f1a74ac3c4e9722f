import { createInterface } from "node:readline";
import { type Ending, startChild } from "./children.ts";

/** The inputs of `command:local:Command`. A type, not an interface, so that it passes for a protobuf Struct. */
export type CommandInputs = {
  create?: string;
  update?: string;
  delete?: string;
  interpreter?: string[];
  dir?: string;
  stdin?: string;
  environment?: Record<string, string>;
  logging?: "stdoutAndStderr" | "stdout" | "stderr" | "none";
  addPreviousOutputInEnv?: boolean;
};

export type Output = { stdout: string; stderr: string };

export interface ScriptContext {
  previous: Output;
  log(line: string): void;
  abandoned: AbortSignal;
}

/** As Go names them, for the official provider's wording. */
const SIGNAL_NAMES: Partial<Record<NodeJS.Signals, string>> = {
  SIGHUP: "hangup",
  SIGINT: "interrupt",
  SIGKILL: "killed",
  SIGTERM: "terminated",
};

export async function runScript(script: string, inputs: CommandInputs, context: ScriptContext): Promise<Output> {
  const { previous, log, abandoned } = context;
  const { logging = "stdoutAndStderr", addPreviousOutputInEnv = true } = inputs;
  const [shell = "", ...flags] = inputs.interpreter?.length ? inputs.interpreter : ["/bin/sh", "-c"];
  const env = {
    ...process.env,
    ...inputs.environment,
    ...(addPreviousOutputInEnv && previous.stdout && { PULUMI_COMMAND_STDOUT: previous.stdout }),
    ...(addPreviousOutputInEnv && previous.stderr && { PULUMI_COMMAND_STDERR: previous.stderr }),
  };
  const { child, ended } = startChild(shell, [...flags, script], { cwd: inputs.dir, env }, abandoned);
  child.stdin?.on("error", () => {}).end(inputs.stdin); // A script need not read its input.

  const printed = { stdout: "", stderr: "", both: "" };
  for (const name of ["stdout", "stderr"] as const) {
    const input = child[name]?.setEncoding("utf8").on("data", (text: string) => {
      printed[name] += text;
      printed.both += text;
    });
    if (input && (logging === name || logging === "stdoutAndStderr")) createInterface({ input }).on("line", log);
  }

  const failure = await ended.then(describeFailure, (error: Error) => error.message);
  if (failure !== undefined) throw new Error(`${failure}: running ${JSON.stringify(script)}:\n${printed.both}`);
  return { stdout: printed.stdout.replace(/\n$/, ""), stderr: printed.stderr.replace(/\n$/, "") };
}

function describeFailure([code, signal]: Ending): string | undefined {
  if (signal !== null) return `signal: ${SIGNAL_NAMES[signal] ?? signal}`;
  return code === 0 ? undefined : `exit status ${code}`;
}
