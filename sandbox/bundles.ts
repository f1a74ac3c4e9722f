/** The programs that the sandbox runs, as `npm run build` leaves them in `dist/sandbox/`. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

export function bundlePath(file: string): string {
  return createRequire(import.meta.url).resolve(`#sandbox/${file}`);
}

export function readBundle(file: string): string {
  return readFileSync(bundlePath(file), "utf8");
}
