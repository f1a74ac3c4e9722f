/** What a worker leaves when it is killed: plugins, which have process groups of their own, and temporary files. */
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isRunning } from "../../pulumi/locks.ts";
import { killMarked } from "../../pulumi/marked.ts";

/** Every process that a worker starts inherits this. Its value is the worker's own temporary folder. */
const MARK = "HOLDFAST_WORKER";

/** In a worker: makes its folder under `parent`, and marks all that it will start. */
export function adoptFolder(parent: string): void {
  const folder = join(parent, String(process.pid));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  process.env.TMPDIR = process.env[MARK] = folder;
}

export function killDescendants(): void {
  killMarked(MARK, [process.env[MARK]!]);
}

/** Clears up after the workers under `parent` that have ended, those of an earlier service included. */
export function sweep(parent: string): void {
  const ended = (existsSync(parent) ? readdirSync(parent) : []).filter(
    (name) => /^\d+$/.test(name) && !isRunning(Number(name)),
  );
  const folders = ended.map((name) => join(parent, name));
  if (folders.length > 0) killMarked(MARK, folders);
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
