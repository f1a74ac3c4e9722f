/** Processes that inherited a variable. Pulumi's plugins have process groups of their own, so nothing else finds them. */
import { existsSync, readdirSync, readFileSync } from "node:fs";

/** Everything that one pass starts has this. Its value is the pass's temporary folder. */
export const PASS_VARIABLE = "HOLDFAST_PASS";

/** Needs Linux's /proc. Elsewhere a plugin ends by itself, some minutes after its engine. */
export function killInheritors(variable: string, values: string[]): number {
  const settings = values.map((value) => `${variable}=${value}`);
  let killed = 0;
  for (const pid of (existsSync("/proc") ? readdirSync("/proc") : []).filter((name) => /^\d+$/.test(name))) {
    try {
      const variables = readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");
      if (settings.some((mark) => variables.includes(mark)) && process.kill(Number(pid), "SIGKILL")) killed++;
    } catch {
      // It has ended, or is another user's.
    }
  }
  return killed;
}
