/** Environments of 10, 100 and 1,000 ConfigMaps, each in a file of its own. */
import { median, range } from "es-toolkit/math";
import { TestProject } from "../test/support/project.ts";
import { configMap, TestService } from "../test/support/service.ts";
import { cool, costOf, repeat, spread, valueOf, verdict, watchOf } from "./measure.ts";

const [EDITS, SPOILT] = [3, 500];

async function measure(size: number) {
  const project = await TestProject.create(`scale-${size}`);
  try {
    const save = (index: number, value: string) => project.write(`c${index}`, configMap(`c${index}`, { value }));
    for (const index of range(size)) await save(index, "ours");
    const [up, plan] = [await costOf(project, "up", 0), await costOf(project, "plan", 0)];
    for (const [command, { seconds, megabytes }] of Object.entries({ "first up": up, plan })) {
      console.log(`${size} objects, ${command}: ${seconds.toFixed(1)} s, ${megabytes.toFixed(0)} MB`);
    }
    if (size === 100) return { up, plan, edits: [] };

    const [service, watch] = [await TestService.start(project), await watchOf(project, "ConfigMap")];
    const edits = await repeat(EDITS, async (run) => {
      await cool(service, project);
      const [applied, saved] = [watch.when("c0", (live) => valueOf(live) === `edit-${run}`), performance.now()];
      await save(0, `edit-${run}`);
      return ((await applied) - saved) / 1_000;
    });
    console.log(`${size} objects, one edit: ${spread(edits, "s")}`);

    if (size > SPOILT) {
      await cool(service, project);
      const [names, engines] = [range(1, SPOILT + 1).map((index) => `c${index}`), await service.enginesRun(project)];
      const mended = names.map((name) => watch.when(name, (live) => valueOf(live) === "ours"));
      const start = performance.now();
      await Promise.all(
        names.map((name) =>
          project.cluster.patch(project.ref("ConfigMap", name), { data: { value: "theirs" } }, "by-hand"),
        ),
      );
      const spoiling = (performance.now() - start) / 1_000;
      const seconds = (Math.max(...(await Promise.all(mended))) - start) / 1_000;
      await cool(service, project);
      const runs = (await service.enginesRun(project)) - engines;
      console.log(
        `${SPOILT} changed in ${spoiling.toFixed(1)} s: all put back ${seconds.toFixed(1)} s after the first change, with ${runs} engine runs ${verdict("10 s and 2 runs", seconds <= 10 && runs <= 2)}`,
      );
    }
    return { up, plan, edits };
  } finally {
    await project.dispose();
  }
}

const [ten, hundred, thousand] = [await measure(10), await measure(100), await measure(1_000)];
const edit = median(thousand.edits) / median(ten.edits);
console.log(`One edit among 1,000: ${edit.toFixed(1)} times the same among 10 ${verdict("2", edit <= 2)}`);
for (const command of ["up", "plan"] as const) {
  const [time, memory] = (["seconds", "megabytes"] as const).map(
    (cost) => thousand[command][cost] / hundred[command][cost],
  ) as [number, number];
  console.log(
    `${command}, from 100 to 1,000: ${time.toFixed(1)} times the time, ${memory.toFixed(1)} times the memory ${verdict("12", Math.max(time, memory) <= 12)}`,
  );
}
