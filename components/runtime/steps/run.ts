import { setTimeout as sleep } from "node:timers/promises";
import { conceal, maskConcealed } from "../../core/concealed.ts";
import { HoldfastError } from "../../core/findings.ts";
import type { Procedure } from "../../core/procedure.ts";
import { connect } from "../../kubernetes/client/connect.ts";
import { isApproved } from "../approval.ts";
import { readDirections } from "../directions.ts";
import { type Job, LINE } from "./input.ts";

const POLL_MS = 1_000;

/** Runs one procedure within its time limit, reporting on standard output. */
export async function runStep(procedure: Procedure, job: Job): Promise<void> {
  conceal(job.concealed ?? []);
  const deadline = Date.now() + job.timeoutMs;
  const say = (start: string) => (text: string) => console.log(start + maskConcealed(text).replaceAll("\n", " "));
  let waitingFor: string | undefined;

  const running = procedure.run(job.input, {
    cluster: await connect(job.connection),
    approved: isApproved(job.owner),
    gated: readDirections()?.revision !== undefined,
    did: say(LINE.did),
    note: say(LINE.note),
    remainingMs: () => deadline - Date.now(),
    async waitFor(blocker) {
      for (let now = await blocker(); now !== undefined; now = await blocker()) {
        if (now !== waitingFor) say(LINE.waiting)(now);
        waitingFor = now;
        await sleep(POLL_MS);
      }
      waitingFor = undefined;
    },
  });
  const expired = sleep(job.timeoutMs).then(() => {
    throw new HoldfastError(
      `Not finished after ${job.timeoutMs / 1_000} s${waitingFor ? `: ${waitingFor}` : ""}. ` +
        "Nothing was forced, and the next pass carries on. The annotation holdfast.dev/timeout sets the limit.",
    );
  });
  await Promise.race([running, expired]);
}
