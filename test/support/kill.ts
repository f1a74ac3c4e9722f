import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { LINE } from "../../components/runtime/steps/input.ts";
import type { TestProject } from "./project.ts";

const MOST_PASSES = 40;

export interface Sweep {
  /** @default "up" */
  command?: "up" | "adopt";
  /** Kill only after the writes whose report matches. */
  only?: RegExp;
  /** Checks what must hold even in the middle. It gets the write after which the pass was killed. */
  between?(write: string): Promise<void>;
}

/**
 * Runs passes until one ends by itself, killing each with SIGKILL (the command line, the engine, the provider and the
 * step) right after the first write that no earlier pass was killed after. So every write of every procedure that
 * the change sets off is interrupted once, and is followed by a pass that gets no help. Gives those writes.
 */
export async function killAfterEachStep(
  project: TestProject,
  { command = "up", only, between }: Sweep = {},
): Promise<string[]> {
  const record = join(project.root, "kills");
  await writeFile(record, "");
  const preload = `--import=${pathToFileURL(join(import.meta.dirname, "kill-switch.ts"))}`;
  const env = { KILL_RECORD: record, KILL_AFTER: only?.source ?? "", NODE_OPTIONS: preload };

  for (let pass = 0; pass < MOST_PASSES; pass++) {
    const { code, output } = await project.holdfast(command, ["--yes"], env);
    const writes = (await readFile(record, "utf8"))
      .split("\n")
      .filter(Boolean)
      .map((line) => line.slice(LINE.did.length));
    if (writes.length === pass) {
      expect(code, output).toBe(0);
      return writes;
    }
    expect(code, output).not.toBe(0);
    await between?.(writes.at(-1)!);
  }
  throw new Error(`The change was not finished after ${MOST_PASSES} passes.`);
}
