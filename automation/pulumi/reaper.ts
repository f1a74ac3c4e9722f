/** Runs when a pass was killed: ends what it started, and removes its temporary folder, which has a kubeconfig. */
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { killInheritors, PASS_VARIABLE } from "./descendants.ts";

const folder = process.argv[2]!;
// One may start another while the list is being read.
for (let round = 0; round < 10 && killInheritors(PASS_VARIABLE, [folder]) > 0; round++) await sleep(50);
rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
