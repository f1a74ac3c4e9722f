/** Inputs past each limit, under a cap on the heap; and how `validate` grows with ten times the input. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { range } from "es-toolkit/math";
import { execa } from "execa";
import { LIMITS, MAX_FILE_BYTES } from "../components/manifests/limits.ts";

const HEAP_MB = 512;
const CLI = join(import.meta.dirname, "../dist/cli.js");
const REPORT_PEAK = "data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS))";

const broker = (index: number) =>
  `---\napiVersion: rabbitmq.com/v1beta1\nkind: RabbitmqCluster\nmetadata:\n  name: r${index}\nspec:\n  replicas: 3\n`;
const PAST_A_LIMIT: Record<string, string[]> = {
  files: range(LIMITS.files + 1).map(broker),
  "file size": ["#".repeat(MAX_FILE_BYTES * 10)],
  tokens: [`a: [${"1,".repeat(LIMITS.tokensPerFile)}]`],
  documents: ["---\na: 1\n".repeat(LIMITS.documentsPerFile * 10)],
  nesting: ["[".repeat(LIMITS.nesting * 1_000)],
  aliases: [
    `a0: &a0 x\n${range(1, 40)
      .map((n) => `a${n}: &a${n} [*a${n - 1}, *a${n - 1}]\n`)
      .join("")}`,
  ],
};

const parent = await mkdtemp(join(tmpdir(), "holdfast-bench-"));
async function validate(files: string[]) {
  const folder = await mkdtemp(join(parent, "input-"));
  for (const [index, text] of files.entries()) await writeFile(join(folder, `${index}.yaml`), text);
  const args = [`--max-old-space-size=${HEAP_MB}`, "--import", REPORT_PEAK, CLI, "validate", folder];
  const { exitCode, stdout, stderr, durationMs } = await execa(process.execPath, args, { reject: false });
  return { exitCode, stderr, seconds: durationMs / 1_000, megabytes: Number(stdout.split("\n").at(-1)) / 1_000 };
}

try {
  const [usual, large] = [await validate(range(300).map(broker)), await validate(range(3_000).map(broker))];
  if (usual.exitCode !== 0 || large.exitCode !== 0) throw new Error(usual.stderr + large.stderr);
  console.log(
    `From 300 manifests to 3,000: ${(large.seconds / usual.seconds).toFixed(1)} times the time, ${(large.megabytes / usual.megabytes).toFixed(1)} times the memory`,
  );
  for (const [limit, files] of Object.entries(PAST_A_LIMIT)) {
    const { exitCode, stderr, seconds, megabytes } = await validate(files);
    if (exitCode !== 1 || !stderr.includes("limit")) throw new Error(`${limit}: ${stderr.slice(0, 500)}`);
    console.log(
      `Past the limit on ${limit}: refused in ${seconds.toFixed(2)} s and ${megabytes.toFixed(0)} MB, ${(seconds / usual.seconds).toFixed(1)} times the time of 300 manifests`,
    );
  }
} finally {
  await rm(parent, { recursive: true });
}
