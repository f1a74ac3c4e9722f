import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";

const running = new Set<ChildProcess>();

process.on("exit", killChildren);

export function killChildren(): void {
  running.forEach(killGroup);
}

export type Ending = [code: number, signal: null] | [code: null, signal: NodeJS.Signals];

/** Starts a program that ends, with everything that it started, on `abandoned`, `killChildren` or this process's exit. */
export function startChild(
  program: string,
  args: readonly string[],
  options: SpawnOptions,
  abandoned: AbortSignal,
): { child: ChildProcess; ended: Promise<Ending> } {
  const child = spawn(program, args, { ...options, detached: true });
  running.add(child);
  abandoned.addEventListener("abort", () => running.has(child) && killGroup(child));
  return { child, ended: (once(child, "close") as Promise<Ending>).finally(() => running.delete(child)) };
}

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
  } catch {
    // It has just ended by itself.
  }
}
