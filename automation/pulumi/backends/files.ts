import { copyFile, readdir, readFile, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Bucket } from "./bucket.ts";

export function missing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

export function fileBucket(root: string): Bucket {
  return {
    list: async (folder) => (await readdir(join(root, folder)).catch(missing)) ?? [],
    read: (key) => readFile(join(root, key)).catch(missing),
    async version(key) {
      const stats = await stat(join(root, key), { bigint: true }).catch(missing);
      return stats && `${stats.ino}-${stats.mtimeNs}-${stats.size}`;
    },
    async copy(from, to) {
      await copyFile(join(root, from), join(root, `${to}.partial`));
      await rename(join(root, `${to}.partial`), join(root, to));
    },
    nameOf: (key) => join(root, key),
    async remove(keys) {
      for (const key of keys) await rm(join(root, key), { force: true });
    },
  };
}
