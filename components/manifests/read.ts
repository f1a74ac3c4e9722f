import { sortBy } from "es-toolkit/array";
import set from "es-toolkit/compat/set";
import { once } from "es-toolkit/function";
import { isEqual } from "es-toolkit/predicate";
import { isRefusal, refusal } from "../core/findings.ts";
import type { Format } from "../core/format.ts";
import { keyOf, labelOf, refOf } from "../core/objects.ts";
import { isObject } from "../kubernetes/schema/values.ts";
import { formatCount, LIMITS } from "./limits.ts";
import { parseDocument } from "./parse.ts";
import { fileProblem, isPrintable, type Loaded, type Problem, problemAt, problemIn } from "./problems.ts";
import { checkSecretVariables, clearTextOf, concealDecrypted, concealVariables } from "./secrets.ts";
import { pathsOf } from "./sources/find.ts";
import type { Folder } from "./sources/folder.ts";
import { inNamespace, readSources } from "./sources/index.ts";
import { keepsPlaceholders } from "./unfilled.ts";
import { type Filled, fillVariables, type Variables } from "./variables.ts";
import type { YamlDocument } from "./yaml/index.ts";

export { parseManifest } from "./parse.ts";
export type { Loaded, Problem } from "./problems.ts";

export interface ReadOptions {
  /** Nothing outside it is read. */
  repository?: string;
  /** Without them, nothing is filled in. */
  variables?: Variables;
}

/**
 * Reads files and folders, and reports every problem at once, in the order of the files and their lines.
 * If any problem is a refusal, `manifests` is incomplete, and what is missing from it must not be deleted.
 */
export async function readManifests(
  paths: readonly (string | Folder)[],
  formats: readonly Format[],
  { repository, variables }: ReadOptions = {},
): Promise<{ manifests: Loaded[]; problems: Problem[] }> {
  const folders = paths.map((path) => (typeof path === "string" ? { path } : path));
  const batches = await readSources(folders, repository);
  const all = batches.flatMap(({ documents }) => documents);
  const clear = once(() => clearTextOf(all));
  for (const document of all) if (document.secrets) concealDecrypted(document, clear());

  const [byKey, problems] = [new Map<string, Loaded>(), [] as Problem[]];
  for (const { documents, problems: inFile, namespace } of batches) {
    for (const item of documents.flatMap((document) => unwrapList(document, inFile))) {
      const { value, source, secrets } = inNamespace(item, namespace);
      const filled = variables && !keepsPlaceholders(value) ? fillVariables(value, variables) : undefined;
      if (filled?.secrets.length) concealVariables(filled, clear());
      const { manifest, format, findings } = filled ? parseFilled(filled, formats) : parseDocument(value, formats);
      const subject = manifest ? labelOf(refOf(manifest)) : subjectOf(value);
      inFile.push(...findings.map((finding) => problemIn(source, finding, subject)));
      if (!manifest) continue;

      const holdsSecrets = !!(secrets?.length || filled?.secrets.length);
      const loaded = { manifest, written: filled?.value ?? value, format, source, holdsSecrets };
      const key = keyOf(refOf(manifest));
      const first = byKey.get(key);
      if (!first) byKey.set(key, loaded);
      else if (!isEqual(first.manifest, manifest)) inFile.push(duplicate(loaded, first));
    }
    const byFile = [...Map.groupBy(inFile, ({ file }) => file).values()];
    for (const problem of byFile.flatMap((each) => sortBy(each, ["line", "column"]))) problems.push(problem);
  }

  if (byKey.size === 0 && !problems.some(isRefusal)) {
    const fix = "Check the path, or add a .yaml, .yml or .json file. An empty folder never means deleting everything.";
    problems.push(fileProblem(pathsOf(folders), "There are no manifests here.", fix));
  }
  return { manifests: [...byKey.values()], problems };
}

/** A variable that looks like a number stays text where its field takes only that. */
function parseFilled(filled: Filled, formats: readonly Format[]): ReturnType<typeof parseDocument> {
  const { value, rest, retyped } = filled;
  const tried = retyped.length > 0 ? parseDocument(structuredClone(value), formats, rest).findings : [];
  for (const { field, text } of retyped)
    if (tried.some((finding) => isEqual(finding.field, field))) set(value as object, [...field], text);
  const parsed = parseDocument(value, formats, rest);
  const findings = [...filled.findings, ...checkSecretVariables(filled, !parsed.format)];
  return findings.length > 0 ? { findings } : parsed;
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
        ...document,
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
  const { file = source.file, line } = source.locate(field);
  const message = `This object is already declared at ${[file, line].filter(Boolean).join(":")}, with other values.`;
  return problemAt(second, refusal(field, message, "Remove or rename one of the two."));
}
