/** Who holds a stack's lock, and whether that process is provably gone. */
import { readFileSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { HoldfastError } from "../../components/core/findings.ts";
import { ownEngines } from "./own-engines.ts";

/** An engine takes its lock within this time of its start. A lock's time is cut to whole seconds in a message. */
const [LOCKS_WITHIN_MS, ROUNDING_MS] = [120_000, 2_000];

export interface Holder {
  user: string;
  host: string;
  pid: number;
  /** When it took the lock, in milliseconds. */
  since: number;
}

/** An engine that the service started. On another host, it had to be stopped before its Lease could pass to this one. */
export type Fenced = Pick<Holder, "host" | "pid"> & { at?: number };

export class Locked extends HoldfastError {
  constructor({ user, host, pid }: Holder, stack: string) {
    super(
      `The stack is locked by ${user}@${host} (pid ${pid}). Wait for that update to end; ` +
        `if you are sure that it is gone, run \`pulumi cancel --stack ${stack}\`.`,
    );
  }
}

/** Who holds the stack, if `message` is a self-managed backend's refusal. */
export function holdersOf(message: string): Holder[] {
  if (!message.includes("the stack is currently locked")) return [];
  const found = message.matchAll(/created by (.*)@(\S+) \(pid (\d+)\) at (\S+)/g);
  return [...found].map(([, user = "", host = "", pid, at = ""]) => ({
    user,
    host,
    pid: Number(pid),
    since: Date.parse(at),
  }));
}

/** Only an engine that is on record as ours can be shown to be dead, since another host may have our name. */
export function isDead(holder: Holder, fenced: Fenced[] = []): boolean {
  const tookIt = ({ pid, at = holder.since }: Omit<Fenced, "host">) =>
    pid === holder.pid && holder.since > at - ROUNDING_MS && holder.since < at + LOCKS_WITHIN_MS;
  const isFenced = fenced.some((each) => each.host === holder.host && tookIt(each));
  if (holder.host !== hostname()) return isFenced;
  const own = ownEngines().find(tookIt);
  if (own?.beforeBoot) return holder.since < Date.now() - uptime() * 1_000;
  return (isFenced || !!own) && (!isRunning(holder.pid) || isSuccessor(holder));
}

export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return statusOf(pid)?.state !== "Z";
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

/** A restarted container has the same name, and hands out the same ids again. */
function isSuccessor({ pid, since }: Holder): boolean {
  const status = statusOf(pid);
  return !!status && !status.name.includes("pulumi") && status.started > since + 2_000;
}

/** On Linux only. See proc_pid_stat(5), whose clock ticks are hundredths of a second. */
function statusOf(pid: number): { name: string; state?: string; started: number } | undefined {
  try {
    const [, name = "", rest = ""] = /\((.*)\) (.*)/s.exec(readFileSync(`/proc/${pid}/stat`, "utf8"))!;
    const fields = rest.split(" ");
    return { name, state: fields[0], started: Date.now() - uptime() * 1_000 + Number(fields[19]) * 10 };
  } catch {
    return undefined;
  }
}
