/** The service at rest with 50 environments. */
import { setTimeout as sleep } from "node:timers/promises";
import { range, sumBy } from "es-toolkit/math";
import { eventually, TestProject } from "../test/support/project.ts";
import { configMap, nodePort, TestService } from "../test/support/service.ts";
import { megabytesOf, verdict } from "./measure.ts";

const [ENVIRONMENTS, WINDOW_SECONDS] = [50, 90];

const project = await TestProject.create("idle");
try {
  const all = [project, ...(await Promise.all(range(1, ENVIRONMENTS).map(() => project.sibling("idle"))))];
  for (const each of all) await each.write("app", configMap("settings", { a: "1" }), nodePort("web"));
  // The first passes outlast the usual interval on a small machine.
  const service = await TestService.start(project, ["--interval=2h"]);
  await eventually(async () => {
    if (service.logs.filter(({ result }) => result === "converged").length < ENVIRONMENTS)
      throw new Error("Not all have converged.");
  }, 3_600);
  await eventually(async () => {
    if (service.processes().length > 1) throw new Error("Workers are still there.");
  }, 300);

  const cpu = () => sumBy(service.processes(), ({ cpuSeconds }) => cpuSeconds);
  const engines = () => service.metric("holdfast_pulumi_processes_total");
  const [enginesBefore, cpuBefore] = [await engines(), cpu()];
  await sleep(WINDOW_SECONDS * 1_000);
  const [percent, megabytes] = [((cpu() - cpuBefore) / WINDOW_SECONDS) * 100, megabytesOf(service.processes())];
  const started = (await engines()) - enginesBefore;
  const converged = await service.metric("holdfast_environment_state", '"Converged"');
  console.log(
    `${converged} environments converged, over ${WINDOW_SECONDS} s: ${percent.toFixed(2)}% of a core, ${megabytes.toFixed(0)} MB, ${started} Pulumi processes`,
    verdict("1%, 200 MB, none", percent < 1 && megabytes <= 200 && started === 0),
  );
} finally {
  await project.dispose();
}
