import { cachePath } from "./cache.ts";
import { hasProgram } from "./programs.ts";

const HOST_PROGRAMS = ["micromamba", "apt-get", "dpkg-deb", "tar", "flock", "unshare", "nsenter", "mount"];

/** The cluster mounts folders of its own over these, so nothing that it runs can live there. */
const HIDDEN_FOLDERS = ["/run/", "/var/lib/", "/var/log/"];

export interface Machine {
  platform: string;
  arch: string;
  uid: number | undefined;
  cache: string;
  hasProgram(name: string): boolean;
}

function thisMachine(): Machine {
  return { platform: process.platform, arch: process.arch, uid: process.getuid?.(), cache: cachePath(), hasProgram };
}

/** Why no sandbox can run here, and what to do instead; undefined when one can. */
export function unsupportedReason(machine: Machine = thisMachine()): string | undefined {
  const lack = whatIsLacking(machine);
  if (lack === undefined) return undefined;
  return (
    `The sandbox cannot run here: ${lack}. ` +
    "To run the same example on a cluster of your own (kind, Docker Desktop, GKE), name its kubectl context: " +
    "npm start -- --context <name>"
  );
}

function whatIsLacking(machine: Machine): string | undefined {
  if (machine.platform !== "linux" || machine.arch !== "x64") {
    return `it needs Linux on x64, and this is ${machine.platform} on ${machine.arch}`;
  }
  if (machine.uid !== 0) return "it needs root, to create its namespaces";
  const missing = HOST_PROGRAMS.filter((name) => !machine.hasProgram(name));
  if (missing.length > 0) return `it needs Debian or Ubuntu with micromamba, and PATH has no ${missing.join(", ")}`;
  const hidden = HIDDEN_FOLDERS.find((folder) => machine.cache.startsWith(folder));
  if (hidden) return `its cache is under ${hidden}, which the cluster hides, so XDG_CACHE_HOME must point elsewhere`;
  return undefined;
}
