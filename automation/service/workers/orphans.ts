/** What a worker leaves when it is killed: plugins, which have process groups of their own, and temporary files. */
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { killInheritors } from "../../pulumi/descendants.ts";
import { isRunning } from "../../pulumi/locks.ts";

/** Every process that a worker starts inherits this. Its value is the worker's own temporary folder. */
const WORKER_VARIABLE = "HOLDFAST_WORKER";

/** In a worker: makes its folder under `parent`, and marks all that it will start. */
export function adoptFolder(parent: string): void {
  const folder = join(parent, String(process.pid));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  process.env.TMPDIR = process.env[WORKER_VARIABLE] = folder;
}

export function killDescendants(): void {
  killInheritors(WORKER_VARIABLE, [process.env[WORKER_VARIABLE]!]);
}

/** Clears up after the workers under `parent` that have ended, those of an earlier service included. */
export function sweep(parent: string): void {
  const ended = (existsSync(parent) ? readdirSync(parent) : []).filter(
    (name) => /^\d+$/.test(name) && !isRunning(Number(name)),
  );
  const folders = ended.map((name) => join(parent, name));
  if (folders.length > 0) killInheritors(WORKER_VARIABLE, folders);
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
