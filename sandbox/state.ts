import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { HoldfastError } from "../components/core/findings.ts";
import { cachePath } from "./cache.ts";

export interface NameOptions {
  /**
   * Which sandbox. Those of different names run side by side.
   * @default $HOLDFAST_SANDBOX, or "default"
   */
  name?: string;
}

/** The files of one sandbox. All of them are under `folder`. */
export type State = ReturnType<typeof stateOf>;

export function stateOf({ name = process.env.HOLDFAST_SANDBOX || "default" }: NameOptions) {
  if (!/^[a-z0-9][a-z0-9-]{0,39}$/.test(name)) {
    throw new HoldfastError(
      `${JSON.stringify(name)} cannot name a sandbox. Use up to 40 lower-case letters, digits and hyphens.`,
    );
  }
  const folder = cachePath("sandboxes", name);
  return { name, folder, ...filesIn(folder) };
}

export function filesIn(folder: string) {
  return {
    pidFile: join(folder, "pid"),
    readyFile: join(folder, "ready"),
    kubeconfig: join(folder, "kubeconfig"),
    resolvConf: join(folder, "resolv.conf"),
    alloyDbPort: join(folder, "alloydb-port"),
    logs: join(folder, "logs"),
  };
}

/** The id of the sandbox's first process, with which all of its others live and die. */
export function livePid({ folder, pidFile }: State): number | undefined {
  try {
    const pid = Number(readFileSync(pidFile, "utf8"));
    // After a crash or a reboot the id may be another program's.
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").includes(folder) ? pid : undefined;
  } catch {
    return undefined;
  }
}

export function isReady(state: State): boolean {
  return livePid(state) !== undefined && existsSync(state.readyFile);
}
