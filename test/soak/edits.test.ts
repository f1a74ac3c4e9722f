/** `npm run soak:edits`: random edits under the default policy, with nobody approving. */
import { expect, onTestFinished, test } from "vitest";
import { EditRun } from "./edits/run.ts";

const SEED = Number(process.env.HOLDFAST_TEST_SEED ?? 1);
const COUNT = Number(process.env.HOLDFAST_SOAK_EDITS ?? 200);

test(`${COUNT} random edits lose nothing, with seed ${SEED}`, { timeout: 1_200_000 + COUNT * 30_000 }, async () => {
  const run = await EditRun.create(SEED);
  onTestFinished(() => run.dispose());
  const { everyday, live } = await run.play(COUNT);
  expect(live).toBeGreaterThan(everyday / 2);
});
