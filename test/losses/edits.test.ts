/** A short run of the random edits of `npm run soak:edits`. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { faultsOfState } from "../soak/edits/oracle/state.ts";
import { EditRun } from "../soak/edits/run.ts";
import { TestProject } from "../support/project.ts";

test("random edits through the service and `up` lose nothing, and their approval converges", async () => {
  const run = await EditRun.create(49);
  onTestFinished(() => run.dispose());
  const { everyday, live } = await run.play(27);
  expect(live).toBeGreaterThan(everyday / 2);
});

test("the oracle would find a state that refers to a missing resource", async () => {
  const project = await TestProject.create("edits-state");
  onTestFinished(() => project.dispose());
  await project.pulumi("stack", "init");
  expect(await faultsOfState(project.root, [project.name])).toEqual([]);

  const urnOf = (name: string) => `urn:pulumi:${project.name}::holdfast::test:index:Thing::${name}`;
  const resources = [{ urn: urnOf("left"), type: "test:index:Thing", custom: false, dependencies: [urnOf("gone")] }];
  await writeFile(join(project.root, "state.json"), JSON.stringify({ version: 3, deployment: { resources } }));
  await project.pulumi("stack", "import", "--force", "--disable-integrity-checking", "--file=state.json");
  expect(await faultsOfState(project.root, [project.name])).toEqual([expect.stringContaining("integrity")]);
});
