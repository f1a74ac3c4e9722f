/**
 * Loaded into every Node process of a pass. In a step, it kills the whole pass, the engine included, right after the
 * step reports a write that is not yet in the record, and adds that write to the record.
 */
import { appendFileSync, readFileSync } from "node:fs";
import { LINE } from "../../components/runtime/steps/input.ts";

const record = process.env.KILL_RECORD!;
const only = new RegExp(process.env.KILL_AFTER ?? "");

function ancestorsOf(pid: number): number[] {
  const parent = Number(/^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]);
  // The pass's own processes, and no others, were started with this record.
  const isOfPass = readFileSync(`/proc/${parent}/environ`, "utf8").includes(`KILL_RECORD=${record}`);
  return isOfPass ? [parent, ...ancestorsOf(parent)] : [];
}

if (process.execArgv.some((argument) => argument.includes("holdfast/step"))) {
  const log = console.log;
  console.log = (line: string) => {
    log(line);
    if (!line.startsWith(LINE.did) || !only.test(line) || readFileSync(record, "utf8").split("\n").includes(line))
      return;
    appendFileSync(record, `${line}\n`);
    for (const pid of [...ancestorsOf(process.pid).toReversed(), process.pid]) process.kill(pid, "SIGKILL");
  };
}
