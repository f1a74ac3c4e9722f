import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** A path under `sandbox/`, whether the caller runs from there or from `dist/`. */
export function sourcePath(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve("#sandbox/index.ts")), path);
}
