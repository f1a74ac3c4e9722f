/**
 * Loaded into every Node process of a pass. In a step, it kills the whole pass, the engine included, right after the
 * step reports a write that is not yet in the ledger, and adds that write to the ledger.
 */
import { appendFileSync, readFileSync } from "node:fs";
import { LINE } from "../../components/runtime/steps/input.ts";

const ledger = process.env.KILL_LEDGER!;
const only = new RegExp(process.env.KILL_AFTER ?? "");

function ancestorsOf(pid: number): number[] {
  const parent = Number(/^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]);
  // The pass's own processes, and no others, were started with this ledger.
  const isOfPass = readFileSync(`/proc/${parent}/environ`, "utf8").includes(`KILL_LEDGER=${ledger}`);
  return isOfPass ? [parent, ...ancestorsOf(parent)] : [];
}

if (process.execArgv.some((argument) => argument.includes("holdfast/step"))) {
  const log = console.log;
  console.log = (line: string) => {
    log(line);
    if (!line.startsWith(LINE.did) || !only.test(line) || readFileSync(ledger, "utf8").split("\n").includes(line))
      return;
    appendFileSync(ledger, `${line}\n`);
    for (const pid of [...ancestorsOf(process.pid).toReversed(), process.pid]) process.kill(pid, "SIGKILL");
  };
}
