/** How long `holdfast validate` takes, from start to exit, beside a Node that does nothing. */
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";

const RUNS = 11;
const HOLDFAST = join(import.meta.dirname, "../bin/holdfast");

const manifest = (index: number) => `apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: broker-${index}
spec:
  replicas: 3
  image: rabbitmq:4.2.5-management
  persistence:
    storage: 20Gi
  rabbitmq:
    additionalPlugins: [rabbitmq_stream]
    additionalConfig: |
      consumer_timeout = 3600000
`;

/** Sorted. A first run, which fills Node's compile cache, is left out. */
function secondsOf(program: string, args: string[]): number[] {
  const times = Array.from({ length: RUNS + 1 }, () => {
    const start = performance.now();
    execFileSync(program, args);
    return (performance.now() - start) / 1_000;
  });
  return times.slice(1).toSorted((a, b) => a - b);
}

const folder = await mkdtemp(join(tmpdir(), "holdfast-bench-"));
process.once("exit", () => rmSync(folder, { recursive: true }));
const median = (times: number[]) => times[Math.floor(times.length / 2)]!;
const baseline = median(secondsOf(process.execPath, ["--eval", "0"]));
console.log(
  `Node ${process.version}, ${availableParallelism()} cores, ${RUNS} runs each. Node alone: ${baseline.toFixed(3)} s.`,
);

for (const { files, goal } of [
  { files: 1, goal: 0.4 },
  { files: 1_000, goal: 3 },
]) {
  const path = join(folder, String(files));
  await mkdir(path);
  for (let index = 0; index < files; index++) await writeFile(join(path, `${index}.yaml`), manifest(index));
  const times = secondsOf(HOLDFAST, ["validate", path]);
  const range = `${times[0]!.toFixed(2)} to ${times.at(-1)!.toFixed(2)}`;
  const ratio = (median(times) / baseline).toFixed(1);
  const verdict = median(times) < goal ? "met" : "MISSED";
  console.log(
    `validate, ${files} file(s): median ${median(times).toFixed(2)} s (${range}), ${ratio} times Node alone; goal ${goal} s ${verdict}`,
  );
}
