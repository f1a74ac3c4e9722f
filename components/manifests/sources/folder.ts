/** Where manifests are read from, and the bounds of that. */
import { existsSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { z } from "zod";
import { nameSchemas } from "../../kubernetes/schema/metadata.ts";
import { explained, strictObject } from "../../kubernetes/schema/values.ts";
import { fileProblem, type Problem } from "../problems.ts";

const path = z
  .string()
  .min(1)
  .refine((text) => !isAbsolute(text), explained("This path is absolute.", "Write it from the project's folder."));

export const folderSchema = strictObject({
  /** From the project's folder. */
  path,
  /** For its manifests that name none. */
  namespace: nameSchemas.label.optional(),
  helm: strictObject({
    /** Default: the name of the chart's folder. */
    releaseName: nameSchemas.subdomain.optional(),
    /** From the project's folder. A later one wins. */
    valuesFiles: z.array(path).optional(),
    /** What `.Capabilities` says. Default: Helm's own. */
    kubeVersion: z.string().optional(),
    apiVersions: z.array(z.string()).optional(),
  }).optional(),
});

export type Folder = z.output<typeof folderSchema>;

/** The git work tree around a project. Without one there are no commits to guard against, and so no bounds. */
export function repositoryOf(project: string): string | undefined {
  for (let folder = realpathSync(project); ; folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) return folder;
    if (folder === dirname(folder)) return undefined;
  }
}

/** Links are followed. Git's own folder may hold a login, and counts as outside. */
export function isOutside(path: string, repository: string | undefined): boolean {
  if (repository === undefined || !existsSync(path)) return false;
  const way = relative(repository, realpathSync(path));
  return isAbsolute(way) || way.split(sep).some((part) => part === ".." || part.toLowerCase() === ".git");
}

export const OUTSIDE = ["This leads out of the repository, so it is not read.", "Copy what it names into it."] as const;

export function outsideProblem(path: string): Problem {
  return fileProblem(path, ...OUTSIDE);
}
