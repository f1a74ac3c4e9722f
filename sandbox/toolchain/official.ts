import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import semver from "semver";
import { OLDEST_PULUMI } from "../../components/runtime/versions.ts";
import { cachePath, type ProgressOptions } from "../cache.ts";
import { findPrograms, isExecutable } from "../programs.ts";
import { pluginPath, PROVIDERS, sdkVersion } from "./providers.ts";

const DOWNLOAD_TIMEOUT_MS = 300_000;

/** The user's own Pulumi, if it is new enough and has, or can download, the official plugins. */
export async function officialPulumi({
  onProgress,
}: ProgressOptions): Promise<{ bin: string; home: string } | undefined> {
  const cli = findPrograms("pulumi").find((file) => !file.startsWith(cachePath()));
  if (cli === undefined) return undefined;

  const home = await usersHome();
  const flaw = (await flawOfCli(cli)) ?? (await installProviders(cli, home, { onProgress }));
  if (flaw === undefined) return { bin: dirname(cli), home };
  onProgress?.(`Not using ${cli}: ${flaw}`);
  return undefined;
}

/** In a sandbox's environment PULUMI_HOME is the sandbox's or the cache's, which is not the user's. */
async function usersHome(): Promise<string> {
  const standard = join(homedir(), ".pulumi");
  const home = process.env.PULUMI_HOME || standard;
  if (!home.startsWith(cachePath())) return home;
  const linked = dirname(await realpath(join(home, "plugins")).catch(() => join(standard, "plugins")));
  return linked.startsWith(cachePath()) ? standard : linked;
}

async function flawOfCli(cli: string): Promise<string | undefined> {
  const { stdout } = await execa(cli, ["version"], { env: { PULUMI_SKIP_UPDATE_CHECK: "true" }, reject: false });
  const version = semver.coerce(stdout);
  if (version === null) return "it does not tell its version";
  if (semver.lt(version, OLDEST_PULUMI)) return `it is version ${version}, and ${OLDEST_PULUMI} or later is needed`;
  const hosts = [await realpath(cli), cli].map((file) => join(dirname(file), "pulumi-language-nodejs"));
  return hosts.some(isExecutable) ? undefined : "pulumi-language-nodejs is not beside it";
}

/** Ahead of time, because the engine could not download them from inside a sandbox's network. Gives what failed. */
async function installProviders(
  cli: string,
  home: string,
  { onProgress }: ProgressOptions,
): Promise<string | undefined> {
  for (const name of PROVIDERS.filter((provider) => !existsSync(join(home, pluginPath(provider))))) {
    onProgress?.(`Downloading Pulumi's ${name} provider`);
    const { failed } = await execa(cli, ["plugin", "install", "resource", name, sdkVersion(name)], {
      env: { PULUMI_HOME: home, PULUMI_SKIP_UPDATE_CHECK: "true" },
      timeout: DOWNLOAD_TIMEOUT_MS,
      reject: false,
    });
    if (failed) return `it could not download the ${name} provider ${sdkVersion(name)}`;
  }
  return undefined;
}
