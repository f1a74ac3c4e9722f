import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { checkManifests } from "../../components/environment/check.ts";
import { checkDefinition } from "../../components/environment/load.ts";
import { listEnvironments, settingsFileOf, STACKS } from "../../components/environment/settings.ts";

type Result = Awaited<ReturnType<typeof checkManifests>>;

/**
 * Checks paths as one set of manifests, except that each environment is a set of its own, with its settings: dev and
 * prod may well declare the same object. A project, or its `stacks` folder, stands for all of its environments.
 */
export async function checkSeparately(paths: string[], options?: { unplaced: boolean }): Promise<Result> {
  const expanded = (await Promise.all(paths.map(environmentsIn))).flat();
  const others = expanded.filter((path) => !existsSync(settingsBeside(path)));
  const results = await Promise.all([
    ...expanded
      .filter((path) => !others.includes(path))
      .map((path) => checkDefinition(join(dirname(path), ".."), basename(path), options)),
    ...(others.length > 0 ? [checkManifests(others)] : []),
  ]);
  return { manifests: results.flatMap((each) => each.manifests), problems: results.flatMap((each) => each.problems) };
}

async function environmentsIn(path: string): Promise<string[]> {
  const root = basename(resolve(path)) === STACKS ? join(path, "..") : path;
  if (!existsSync(join(root, "Pulumi.yaml")) || !existsSync(join(root, STACKS))) return [path];
  return (await listEnvironments(root)).map((name) => join(root, STACKS, name));
}

function settingsBeside(folder: string): string {
  return settingsFileOf(join(dirname(folder), ".."), basename(folder));
}
