import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { withLock } from "./lock.ts";

export interface ProgressOptions {
  /** Called with one short line as each slow step begins. */
  onProgress?: (message: string) => void;
}

export function cachePath(...parts: string[]): string {
  return resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "holdfast", ...parts);
}

export function fingerprint(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 10);
}

export interface CacheEntry extends ProgressOptions {
  /** The folder's name. It must change whenever the contents should. */
  key: string;
  /** The progress line, such as "Installing Kubernetes". */
  activity: string;
  /** Fills `folder`, which is then renamed to `destination`. `scratch` is thrown away. */
  fill(paths: { folder: string; destination: string; scratch: string }): Promise<void>;
}

/** The entry's folder, filled first if it is missing. It exists whole or not at all, whatever is killed meanwhile. */
export async function cached({ key, activity, fill, onProgress }: CacheEntry): Promise<string> {
  const destination = cachePath(key);
  if (existsSync(destination)) return destination;

  const attempts = cachePath("partial", key);
  await mkdir(attempts, { recursive: true });
  const fillOnce = async () => {
    if (existsSync(destination)) return;
    onProgress?.(activity);
    await Promise.all((await readdir(attempts)).map((abandoned) => discard(join(attempts, abandoned))));
    const attempt = await mkdtemp(join(attempts, "attempt-"));
    const [folder, scratch] = [join(attempt, "result"), join(attempt, "scratch")];
    try {
      await Promise.all([chmod(attempt, 0o755), mkdir(folder), mkdir(scratch)]);
      await fill({ folder, destination, scratch });
      await rename(folder, destination);
    } finally {
      await discard(attempt);
    }
  };
  await withLock(attempts, fillOnce, () => onProgress?.(`${activity}: waiting for another process that is doing so`));
  return destination;
}

/** The installer that a killed run started may still be writing there, which must not fail this run. */
async function discard(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
}
