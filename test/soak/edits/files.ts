/** Saves documents as an environment's files. */
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import type { TestProject } from "../../support/project.ts";
import type { Doc } from "./documents.ts";

/** Without a pause between two files, so that the service sees one change. It leaves the Namespaces' file alone. */
export function save(project: TestProject, docs: Doc[]): void {
  const texts = [...Map.groupBy(docs, ({ file }) => project.fileOf(file))].map(
    ([path, own]) => [path, own.map(({ manifest }) => stringify(manifest, { version: "1.1" })).join("---\n")] as const,
  );
  const namespaces = project.fileOf("namespace");
  const kept = new Set([namespaces, ...texts.map(([path]) => path)]);
  const present = readdirSync(dirname(namespaces)).map((name) => join(dirname(namespaces), name));
  for (const path of present) if (!kept.has(path)) rmSync(path);
  for (const [path, text] of texts) writeFileSync(path, text);
}
