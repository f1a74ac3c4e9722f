/** A pass's temporary folder. However the pass ends, neither that nor a process that it started stays. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { killInheritors, PASS_VARIABLE } from "./descendants.ts";

export interface Scratch {
  folder: string;
  /** For every process of the pass. */
  variables: Record<string, string>;
  /** After an engine that failed, and may have been killed. */
  killLeftovers(): void;
  remove(): Promise<void>;
}

export async function makeScratch(): Promise<Scratch> {
  const folder = await mkdtemp(join(tmpdir(), "holdfast-"));
  const reaper = [process.execPath, fileURLToPath(import.meta.resolve("#reaper")), folder];
  // Its input ends without a line only if this process dies. In a session of its own, it outlives that.
  const watcher = spawn("/bin/sh", ["-c", 'read -r _ || exec "$@"', "sh", ...reaper], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const ended = once(watcher, "exit").catch(() => {});
  watcher.stdin.on("error", () => {});
  return {
    folder,
    // The provider leaves a copy of the kubeconfig in the temporary folder.
    variables: { TMPDIR: folder, [PASS_VARIABLE]: folder },
    killLeftovers: () => void killInheritors(PASS_VARIABLE, [folder]),
    async remove() {
      await rm(folder, { recursive: true, force: true });
      watcher.stdin.end("\n");
      await ended;
    },
  };
}
