import { run } from "../programs.ts";

/** Installs conda-forge packages into a new `folder`, ready to run once that folder is at `finalPath`. */
export async function installConda(packages: readonly string[], folder: string, finalPath: string): Promise<void> {
  const channel = ["--override-channels", "--channel", "conda-forge"];
  const place = ["--prefix", folder, "--relocate-prefix", finalPath];
  await run("micromamba", ["create", "--yes", "--quiet", ...channel, ...place, ...packages]);
}
