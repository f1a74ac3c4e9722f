import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { HoldfastError } from "../components/core/findings.ts";

/** Runs a command on this process's terminal, passes signals on to it, and resolves to its exit code as a shell would. */
export async function runInForeground(
  command: string,
  args: readonly string[],
  env: Record<string, string>,
): Promise<number> {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: "inherit" });
  const forward = (signal: NodeJS.Signals) => {
    // A terminal has sent Ctrl-C to the command already, and a second one makes Pulumi abandon its running steps.
    if (signal !== "SIGINT" || ![0, 1, 2].some(isatty)) child.kill(signal);
  };
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  for (const signal of signals) process.on(signal, forward);
  try {
    const [code, signal] = (await once(child, "exit")) as [number, null] | [null, NodeJS.Signals];
    return signal === null ? code : 128 + constants.signals[signal];
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw new HoldfastError(`Cannot run ${command}: ${code === "ENOENT" ? "there is no such program" : code}.`, {
      cause,
    });
  } finally {
    for (const signal of signals) process.off(signal, forward);
  }
}
