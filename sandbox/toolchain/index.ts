import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import type { ProgressOptions } from "../cache.ts";
import { findPrograms } from "../programs.ts";
import { assembledPulumi } from "./assemble.ts";
import { officialPulumi } from "./official.ts";

/** Turn off the calls that Pulumi makes to the internet by itself. */
export const OFFLINE_SWITCHES = {
  PULUMI_SKIP_UPDATE_CHECK: "true",
  PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
  PULUMI_DISABLE_REGISTRY_RESOLVE: "true",
};

export interface Toolchain {
  origin: "official" | "built";
  /** The folders to put first on PATH. */
  path: string[];
  /** The Pulumi home whose `plugins` folder holds the providers. */
  home: string;
}

/** The user's own Pulumi where it will do, and otherwise one built from source. */
export async function findToolchain(progress: ProgressOptions): Promise<Toolchain> {
  const official = await officialPulumi(progress);
  const { bin, home } = official ?? (await assembledPulumi(progress));

  // A shared folder such as /usr/bin moves to the front only if it must, since it would hide the user's other programs.
  const [firstNode] = findPrograms("node");
  const path = [
    ...(dirname(findPrograms("pulumi")[0] ?? "") === bin ? [] : [bin]),
    ...(firstNode !== undefined && realpathSync(firstNode) === process.execPath ? [] : [dirname(process.execPath)]),
  ];
  return { origin: official ? "official" : "built", path, home };
}
