/** The program behind every `@pulumi/command` step: reads a job on standard input and runs its procedure. */
import { enableCompileCache } from "node:module";
import { json } from "node:stream/consumers";
import { HoldfastError } from "./core/findings.ts";
import { redact } from "./core/sensitive.ts";
import { findProcedure } from "./environment/procedures.ts";
import { jobSchema, LINE } from "./runtime/steps/input.ts";
import { runStep } from "./runtime/steps/run.ts";

enableCompileCache();

// A step whose provider has died must not go on writing beside the next pass.
const parent = process.ppid;
setInterval(() => process.ppid === parent || process.exit(1), 500);

try {
  const job = jobSchema.parse(await json(process.stdin));
  await runStep(await findProcedure(job), job);
  process.exit(0);
} catch (error) {
  if (!(error instanceof HoldfastError)) console.error(error);
  console.error(LINE.failed + redact((error as Error).message).replaceAll("\n", " "));
  process.exit(1);
}
