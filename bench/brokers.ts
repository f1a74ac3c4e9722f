/** From a manifest to three ready brokers, beside `kubectl apply` of the rendered objects. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { V1StatefulSet } from "@kubernetes/client-node";
import { median } from "es-toolkit/math";
import { CHECKOUT, eventually, TestProject } from "../test/support/project.ts";
import { rabbitmq } from "../test/support/rabbitmq.ts";
import { spread, verdict, watchOf } from "./measure.ts";

const RUNS = 2;

async function secondsToReady(prepare: (project: TestProject) => Promise<() => Promise<unknown>>): Promise<number> {
  const project = await TestProject.create("brokers");
  try {
    await project.write("broker", rabbitmq({ replicas: 3 }));
    const [apply, watch] = [await prepare(project), await watchOf(project, "StatefulSet")];
    const start = performance.now();
    const [ready] = await Promise.all([
      watch.when("r-server", (live) => (live as V1StatefulSet | undefined)?.status?.readyReplicas === 3),
      apply(),
    ]);
    return (ready - start) / 1_000;
  } finally {
    await project.dispose();
    await eventually(async () => {
      if ((await project.list("Pod")).length > 0) throw new Error("Its pods are still there.");
    });
  }
}

async function directly(project: TestProject) {
  const { stdout } = await project.run(join(CHECKOUT, "bin/holdfast"), [
    "render",
    project.fileOf("namespace"),
    project.fileOf("broker"),
  ]);
  const file = join(project.root, "rendered.yaml");
  await writeFile(file, stdout.replaceAll("<random>", "only-for-this-run"));
  return () => project.kubectl("apply", "--server-side", "--filename", file);
}

const [direct, ours]: [number[], number[]] = [[], []];
for (let run = 0; run < RUNS; run++) {
  direct.push(await secondsToReady(directly));
  ours.push(await secondsToReady(async (project) => () => project.up()));
}
const more = median(ours) - median(direct);
console.log(`kubectl apply: ${spread(direct, "s")}`);
console.log(
  `holdfast up: ${spread(ours, "s")}, ${more.toFixed(1)} s more, ${(median(ours) / median(direct)).toFixed(2)} times ${verdict("10 s more", more <= 10)}`,
);
