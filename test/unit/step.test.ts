import { execa } from "execa";
import { expect, test } from "vitest";
import { STEP_COMMAND, STEP_INTERPRETER } from "../../components/runtime/steps/input.ts";
import { folderWith } from "../support/folder.ts";

test.for([
  { step: "process.exitCode = 0;", code: 0 },
  { step: "", code: 1 },
  { step: "await new Promise(() => {});", code: 1 },
])("only a step that says so counts as done: $step", async ({ step, code }) => {
  const cwd = await folderWith({
    "node_modules/holdfast/package.json": JSON.stringify({ exports: { "./step": "./step.mjs" } }),
    "node_modules/holdfast/step.mjs": step,
  });
  const [program, ...flags] = STEP_INTERPRETER;
  expect((await execa(program!, [...flags, STEP_COMMAND], { cwd, reject: false })).exitCode).toBe(code);
});
