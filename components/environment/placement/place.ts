/** Makes of each manifest one for each of its clusters, with that cluster's overrides. */
import { omit } from "es-toolkit/object";
import { durationMs, fieldOfOption, optionOf, PLACEMENT_OPTIONS, PREFIX, TIME } from "../../core/annotations.ts";
import { type Finding, formatPath, isRefusal, refusal } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import { LOCAL } from "../../core/names.ts";
import type { KubeObject } from "../../core/objects.ts";
import { isObject, type JsonObject } from "../../kubernetes/schema/values.ts";
import type { Placed } from "../../manifests/order.ts";
import { parseDocument } from "../../manifests/parse.ts";
import type { Loaded } from "../../manifests/problems.ts";
import { parseYaml } from "../../manifests/yaml/index.ts";
import { type Choice, CHOICE_FORM, chosenBy, type Clusters, readChoice } from "./choice.ts";
import { patched } from "./overrides.ts";
import { fieldInWrapper, WRAPPERS } from "./wrappers.ts";

interface Override {
  choice: Choice;
  patch: JsonObject;
}

/** A Verrazzano wrapper becomes its plain object. */
export function unwrap(loaded: Loaded): Loaded {
  const { format, manifest, source } = loaded;
  if (!format || !WRAPPERS.includes(format)) return loaded;
  const [object] = format.render(manifest) as [KubeObject];
  return {
    manifest: object,
    written: object,
    format: undefined,
    source: { file: source.file, locate: (field) => source.locate(fieldInWrapper(field)) },
  };
}

/** Without `clusters` it stays one manifest, and each override is only tried. */
export function place(loaded: Loaded, clusters: Clusters | undefined): { placed: Placed[]; findings: Finding[] } {
  const { manifest, format } = loaded;
  const [given] = PLACEMENT_OPTIONS.filter((option) => optionOf(manifest, option) !== undefined);
  if (!given) return { placed: [{ ...loaded, cluster: LOCAL }], findings: [] };

  const findings: Finding[] = [];
  const refuse = (option: string, message: string, fix: string): [] => (
    findings.push(refusal(fieldOfOption(option), message, fix)),
    []
  );
  const choiceIn = (option: string, text: string) =>
    readChoice(text) ??
    refuse(option, `${JSON.stringify(text.trim().slice(0, 80))} chooses no clusters.`, `Write ${CHOICE_FORM}.`);
  const [text, stageText, soak] = ["placement", "stages", "soak"].map((option) => optionOf(manifest, option));
  if (format?.outsideKubernetes)
    refuse(given, `A ${manifest.kind} is in no cluster, so it cannot be placed.`, "Remove this.");
  if (text === undefined) refuse(given, "This needs a placement.", `Add ${PREFIX}placement.`);
  if (soak !== undefined && !(stageText && TIME.accepts(soak, manifest)))
    refuse("soak", "This is the time between stages.", `Give ${PREFIX}stages, and ${TIME.expected(manifest)}.`);
  const [choice] = [text === undefined ? [] : choiceIn("placement", text)].flat();
  const stages = stageText?.split(/[;\n]/).flatMap((each) => (each.trim() ? choiceIn("stages", each) : [])) ?? [];
  const overrides = patchesOf(manifest, refuse).flatMap(([key, patch]) =>
    [choiceIn("overrides", key)].flat().map((each) => ({ choice: each, patch })),
  );

  function variant(applied: Override[], where: string): Loaded {
    if (applied.length === 0) return { ...loaded, manifest: withoutPlacement(manifest) };
    let value = structuredClone(loaded.written as KubeObject);
    try {
      for (const { patch } of applied) value = patched(value, patch);
    } catch (error) {
      refuse("overrides", `${where}: ${(error as Error).message}`, "It says which item is meant.");
    }
    const parsed = parseDocument(value, format ? [format] : [], { spec: applied.map(({ patch }) => patch.spec) });
    for (const { field, message, fix } of parsed.findings.filter(isRefusal))
      refuse("overrides", `${where}, ${formatPath(field)}: ${message}`, fix);
    return { ...loaded, manifest: withoutPlacement(parsed.manifest ?? manifest) };
  }
  if (!clusters || !choice || findings.length > 0) {
    // Which overrides meet on one cluster is not known, and two may be valid only together.
    if (overrides.length === 1) variant(overrides, "With this override");
    return { placed: findings.length > 0 ? [] : [{ ...variant([], ""), cluster: LOCAL }], findings };
  }

  function resolve(option: string, of: Choice, among: string[]): string[] {
    const names = chosenBy(of, clusters!);
    const stray = "names" in of ? names.find((name) => !among.includes(name)) : undefined;
    const kept = names.filter((name) => among.includes(name));
    const scope = option === "placement" ? "holdfast:clusters" : "the placement";
    if (stray !== undefined)
      return refuse(option, `There is no cluster ${stray} in ${scope}.`, `Use ${among.join(", ")}.`);
    return kept.length > 0
      ? kept
      : refuse(option, `The selector matches no cluster in ${scope}.`, "Check it against the clusters' labels.");
  }
  const names = resolve("placement", choice, Object.keys(clusters));
  if (names.length === 0) return { placed: [], findings };
  const groups = [...stages.map((each) => resolve("stages", each, names)), names];
  const targets = overrides.map((each) => resolve("overrides", each.choice, names));
  const placed = names.map((cluster) => ({
    ...variant(
      overrides.filter((_each, index) => targets[index]!.includes(cluster)),
      `On ${cluster}`,
    ),
    cluster,
    placement: { stage: groups.findIndex((group) => group.includes(cluster)), soakMs: soak ? durationMs(soak) : 0 },
  }));
  return { placed, findings };
}

function patchesOf(
  manifest: Manifest,
  refuse: (option: string, message: string, fix: string) => [],
): [string, JsonObject][] {
  const text = optionOf(manifest, "overrides");
  if (text === undefined) return [];
  const { documents, problems } = parseYaml(text, "");
  const [problem] = problems;
  if (problem) return refuse("overrides", `In its line ${problem.line}: ${problem.message}`, problem.fix);
  const value = documents[0]?.value;
  if (documents.length !== 1 || !isObject(value) || !Object.values(value).every(isObject)) {
    return refuse(
      "overrides",
      "This is not a map from clusters to patches.",
      'Write lines such as "region=eu: {spec: {replicas: 5}}".',
    );
  }
  const entries = Object.entries(value as Record<string, JsonObject>);
  const fixed = entries.some(([, patch]) => ["apiVersion", "kind", "metadata"].some((key) => key in patch));
  return fixed
    ? refuse("overrides", "An override cannot change apiVersion, kind or metadata.", "Use a second manifest.")
    : entries;
}

/** So that a change to where it goes is no change to what it is. */
function withoutPlacement(manifest: Manifest): Manifest {
  const { annotations: all = {}, ...metadata } = manifest.metadata;
  const annotations = omit(
    all,
    PLACEMENT_OPTIONS.map((option) => PREFIX + option),
  );
  return { ...manifest, metadata: Object.keys(annotations).length > 0 ? { ...metadata, annotations } : metadata };
}
