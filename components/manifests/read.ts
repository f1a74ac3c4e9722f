import { isRefusal, refusal } from "../core/findings.ts";
import type { Format } from "../core/format.ts";
import { keyOf, labelOf, refOf } from "../core/objects.ts";
import { isObject } from "../kubernetes/schema/values.ts";
import { findFiles } from "./files.ts";
import { formatCount, LIMITS } from "./limits.ts";
import { parseDocument } from "./parse.ts";
import { fileProblem, isPrintable, type Loaded, type Problem, problemAt, problemIn } from "./problems.ts";
import { parseYamlFile, type YamlDocument } from "./yaml/index.ts";

export { parseManifest } from "./parse.ts";
export type { Loaded, Problem } from "./problems.ts";

/**
 * Reads files and folders, and reports every problem at once, in the order of the files and their lines.
 * If any problem is a refusal, `manifests` is incomplete, and what is missing from it must not be deleted.
 */
export async function readManifests(
  paths: readonly string[],
  formats: readonly Format[],
): Promise<{ manifests: Loaded[]; problems: Problem[] }> {
  const { files, problems } = await findFiles(paths);
  const byKey = new Map<string, Loaded>();

  for (const file of files) {
    const { documents, problems: inFile } = await parseYamlFile(file);
    for (const { value, source } of documents.flatMap((document) => unwrapList(document, inFile))) {
      const { manifest, format, findings } = parseDocument(value, formats);
      const subject = manifest ? labelOf(refOf(manifest)) : subjectOf(value);
      inFile.push(...findings.map((finding) => problemIn(source, finding, subject)));
      if (!manifest) continue;

      const loaded = { manifest, written: value, format, source };
      const key = keyOf(refOf(manifest));
      const first = byKey.get(key);
      if (first) inFile.push(duplicate(loaded, first));
      else byKey.set(key, loaded);
    }
    inFile.sort((a, b) => (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0));
    for (const problem of inFile) problems.push(problem);
  }

  if (byKey.size === 0 && !problems.some(isRefusal)) {
    const fix = "Check the path, or add a .yaml, .yml or .json file. An empty folder never means deleting everything.";
    problems.push(fileProblem(paths.join(", "), "There are no manifests here.", fix));
  }
  return { manifests: [...byKey.values()], problems };
}

/** The items of a `List` or a typed list such as `ServiceList`, or else the document itself. */
function unwrapList(document: YamlDocument, problems: Problem[]): YamlDocument[] {
  const { value, source } = document;
  if (!isObject(value) || typeof value.kind !== "string") return [document];
  const { apiVersion, kind, items } = value;
  // A custom resource may be called AllowList.
  if (kind !== "List" && !(kind.endsWith("List") && "items" in value)) return [document];
  if (!Array.isArray(items)) {
    problems.push(problemIn(source, refusal(["items"], "A List needs a list of items.", "Put its manifests here.")));
    return [];
  }
  if (items.length > LIMITS.documentsPerFile) {
    const message = `The List has more than the limit of ${formatCount(LIMITS.documentsPerFile)} items.`;
    problems.push(problemIn(source, refusal(["items"], message, "Split it into several files.")));
    return [];
  }
  // The API server leaves the type out of the items of a typed list.
  const implied = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.flatMap((item: unknown, index) =>
    unwrapList(
      {
        value: isObject(item) ? { ...implied, ...item } : item,
        source: { file: source.file, locate: (field) => source.locate(["items", index, ...field]) },
      },
      problems,
    ),
  );
}

/** Names a manifest that did not parse, as far as it names itself. */
function subjectOf(value: unknown): string | undefined {
  if (!isObject(value) || !isObject(value.metadata)) return undefined;
  const { kind } = value;
  const { name, namespace } = value.metadata;
  if (!isPrintable(kind) || !isPrintable(name)) return undefined;
  return labelOf({ apiVersion: "", kind, name, namespace: isPrintable(namespace) ? namespace : undefined });
}

function duplicate(second: Loaded, { source }: Loaded): Problem {
  const field = ["metadata", "name"];
  const message = `This object is already declared at ${source.file}:${source.locate(field).line}.`;
  return problemAt(second, refusal(field, message, "Remove or rename one of the two."));
}
