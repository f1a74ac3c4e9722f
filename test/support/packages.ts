/** The Debian packages that the service's tests need. They are installed before the tests lose the network. */
import { globSync } from "node:fs";
import { dirname } from "node:path";
import { findPrograms, hasProgram, run } from "../../sandbox/programs.ts";

export const chromiumPath = () => findPrograms("chromium")[0];
export const postgresFolder = () => globSync("/usr/lib/postgresql/*/bin/initdb").map(dirname).toSorted().at(-1);

export async function installPackages(): Promise<void> {
  const present = { chromium: chromiumPath(), postgresql: postgresFolder(), git: hasProgram("git") };
  const missing = Object.entries(present).flatMap(([name, found]) => (found ? [] : name));
  if (missing.length === 0) return;
  console.error(`Installing ${missing.join(", ")} with apt-get`);
  const env = { DEBIAN_FRONTEND: "noninteractive" };
  await run("apt-get", ["update"], { env });
  await run(
    "apt-get",
    ["install", "--yes", "--no-install-recommends", "--option=DPkg::Lock::Timeout=600", ...missing],
    { env },
  );
}
