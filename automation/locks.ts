import { hostname } from "node:os";
import type { Stack } from "@pulumi/pulumi/automation/index.js";
import { HoldfastError } from "../components/kubernetes/findings.ts";
import type { Progress } from "./progress.ts";

export interface Holder {
  user: string;
  host: string;
  pid: number;
}

/** Who holds the stack, if `message` is a self-managed backend's refusal. */
export function holdersOf(message: string): Holder[] {
  if (!message.includes("the stack is currently locked")) return [];
  const found = message.matchAll(/created by (.*)@(\S+) \(pid (\d+)\)/g);
  return [...found].map(([, user = "", host = "", pid]) => ({ user, host, pid: Number(pid) }));
}

/** Only a process on this machine can be proved dead. */
export function isDead({ host, pid }: Holder): boolean {
  if (host !== hostname()) return false;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

/** `cancel` removes every lock and stops nobody, so it is used only when every holder is dead. */
export async function clearDeadLock(stack: Stack, message: string, progress: Progress): Promise<boolean> {
  const holders = holdersOf(message);
  if (holders.length === 0) return false;
  const alive = holders.find((holder) => !isDead(holder));
  if (alive) {
    throw new HoldfastError(
      `The stack is locked by ${alive.user}@${alive.host} (pid ${alive.pid}). Wait for that update to end; ` +
        `if you are sure that it is gone, run \`pulumi cancel --stack ${stack.name}\`.`,
    );
  }
  await stack.cancel();
  progress.note(`Removed the lock of an update that was killed (pid ${holders[0]!.pid}).`);
  return true;
}
