/** Finds what folders hold. Whatever cannot be read is a problem, because a missing manifest means a deletion. */
import { statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { unreadable } from "../files.ts";
import { formatCount, LIMITS } from "../limits.ts";
import { fileProblem, type Problem } from "../problems.ts";
import { type Folder, isOutside, outsideProblem } from "./folder.ts";

export const CHART = "Chart.yaml";
export const KUSTOMIZATIONS = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MANIFEST_NAME = /\.(ya?ml|json)$/i;
/** Dotfiles, which include the `..data` folders of a mounted ConfigMap, and what editors and merges leave behind. */
const IGNORED_NAME = /^[.#]|~$|\.(bak|orig)$/;

/** A file to read, or a folder to build. */
export interface Found {
  type: "file" | "kustomization" | "chart";
  path: string;
  folder: Folder;
}

/** The files that a build reads. With a problem it must not run. */
export interface Inputs {
  files: string[];
  problems: Problem[];
}

/**
 * Each once, in a fixed order. A file named outright may have any name. With `everyFile` it lists all files, as a
 * chart's are read.
 */
export async function findSources(
  folders: readonly Folder[],
  repository: string | undefined,
  { everyFile = false } = {},
): Promise<{ found: Found[]; problems: Problem[] }> {
  const found: Found[] = [];
  const problems: Problem[] = [];
  const seen = new Set<string>();

  async function visit(path: string, folder: Folder, isLink = false): Promise<void> {
    if (found.length > LIMITS.files) return;
    const named = path === folder.path;
    try {
      const stats = statSync(path, { bigint: true });
      if (!stats.isDirectory() && !named && !everyFile && !MANIFEST_NAME.test(path)) return;
      if ((named || isLink) && isOutside(path, repository)) return void problems.push(outsideProblem(path));
      const identity = `${stats.dev}:${stats.ino}`;
      // One chart may be released several times.
      if (seen.has(identity) && !(named && folder.helm)) return;
      seen.add(identity);

      if (stats.isDirectory()) await enter(path, folder);
      else if (stats.isFile() || named) found.push({ type: "file", path, folder });
      // Opening a pipe that nobody writes to would wait for ever.
      else problems.push(fileProblem(path, "This is not a regular file.", "Remove it or rename it."));
    } catch (error) {
      problems.push(await unreadable(path, error));
    }
  }

  async function enter(path: string, folder: Folder): Promise<void> {
    const entries = await readdir(path, { withFileTypes: true });
    const has = (...names: string[]) => !everyFile && entries.some(({ name }) => names.includes(name));
    if (has(CHART)) found.push({ type: "chart", path, folder });
    else if (folder.helm) problems.push(fileProblem(path, `There is no ${CHART} here.`, "Name the chart's folder."));
    else if (has(...KUSTOMIZATIONS)) found.push({ type: "kustomization", path, folder });
    else {
      const wanted = entries.filter(({ name }) => (everyFile ? name !== ".git" : !IGNORED_NAME.test(name)));
      for (const entry of wanted.sort((a, b) => (a.name < b.name ? -1 : 1)))
        await visit(join(path, entry.name), folder, entry.isSymbolicLink());
    }
  }

  for (const given of folders) {
    const path = [CHART, ...KUSTOMIZATIONS].includes(basename(given.path)) ? dirname(given.path) : given.path;
    await visit(path, { ...given, path });
  }
  if (found.length <= LIMITS.files) return { found, problems };
  const message = `There are more than ${formatCount(LIMITS.files)} files, which is the limit.`;
  return { found: [], problems: [fileProblem(pathsOf(folders), message, "Check that this is the right folder.")] };
}

export function pathsOf(folders: readonly Folder[]): string {
  return folders.map(({ path }) => path).join(", ");
}
