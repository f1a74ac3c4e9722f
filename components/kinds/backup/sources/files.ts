/** Backups on a claim. */
import { createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { PATHS } from "../runner-config.ts";

/** The file gets its name only when it is whole, on the disk, and checked. */
export async function saveFile(
  file: string,
  content: Readable,
  check?: (path: string) => Promise<void>,
): Promise<void> {
  const path = join(PATHS.claim, file);
  try {
    await pipeline(content, createWriteStream(`${path}.partial`, { flush: true, mode: 0o640 }));
    await check?.(`${path}.partial`);
    await rename(`${path}.partial`, path);
  } finally {
    await rm(`${path}.partial`, { force: true });
  }
}

export async function removeFile(file: string): Promise<void> {
  for (const each of [file, `${file}.partial`]) await rm(join(PATHS.claim, each), { force: true });
}
