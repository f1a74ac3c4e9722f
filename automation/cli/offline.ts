/** `validate` and `render`. */
import { isAbsolute, join } from "node:path";
import { sortBy } from "es-toolkit/array";
import update from "es-toolkit/compat/update";
import { mapValues } from "es-toolkit/object";
import { stringify } from "yaml";
import { MASK, maskConcealed } from "../../components/core/concealed.ts";
import { isRefusal } from "../../components/core/findings.ts";
import { type KubeObject, labelOf, refOf } from "../../components/core/objects.ts";
import { isSecret, valuesOf } from "../../components/core/secrets.ts";
import { concealedPathsOf } from "../../components/core/sensitive.ts";
import type { Checked } from "../../components/manifests/order.ts";
import { formatProblem } from "../../components/manifests/problems.ts";
import { count } from "../plan/words.ts";
import type { Flags } from "./flags.ts";
import { EXIT, plain, printJson } from "./output.ts";
import { checkSeparately } from "./paths.ts";

export async function validate(paths: string[], { root, json }: Flags): Promise<number> {
  const { manifests, problems } = await checkSeparately(inProject(paths, root));
  const errors = problems.filter(isRefusal).length;
  const described = [...Map.groupBy(manifests, ({ source }) => source).values()].map((copies) => describe(copies));

  if (json) printJson({ result: errors > 0 ? "invalid" : "valid", manifests: described, problems });
  else {
    for (const problem of problems) console.error(plain(formatProblem(problem)));
    for (const { label, notes } of described) for (const note of notes) console.log(plain(`${label}: ${note}`));
    const warnings = problems.length > errors ? `, ${count(problems.length - errors, "warning")}` : "";
    console.log(
      errors > 0 ? `${count(errors, "error")}${warnings}.` : `${count(described.length, "manifest")} valid${warnings}.`,
    );
  }
  return errors > 0 ? EXIT.failed : EXIT.done;
}

/** `copies` are one manifest on each of its clusters. */
function describe(copies: Checked[]) {
  const { manifest, kind, source, placement } = copies[0]!;
  const stages = Map.groupBy(sortBy(copies, [(copy) => copy.placement?.stage]), (copy) => copy.placement?.stage);
  const order = [...stages.values()].map((stage) => stage.map(({ cluster }) => cluster).join(", ")).join(", then ");
  return {
    label: labelOf(refOf(manifest)),
    file: source.file,
    notes: [...(placement ? [`goes to ${order}`] : []), ...(kind.describe?.(manifest).map(maskConcealed) ?? [])],
  };
}

export async function render(paths: string[], { root }: Flags): Promise<number> {
  const { manifests, problems } = await checkSeparately(inProject(paths, root), { unplaced: true });
  for (const problem of problems) console.error(plain(formatProblem(problem)));
  if (problems.some(isRefusal)) return EXIT.failed;
  const all = manifests.map(({ manifest }) => manifest);
  for (const { manifest, kind, rendered, holdsSecrets } of manifests) {
    const shown = (object: object) => toYamlDocument(holdsSecrets ? masked(object as KubeObject) : object);
    const outside = kind.renderOutside?.(manifest, all);
    const comment = outside && `---\n# No object in Kubernetes. It makes ${plain(maskConcealed(outside.makes))}.\n`;
    process.stdout.write(
      [outside ? shown(outside.manifest).replace("---\n", () => comment!) : "", ...rendered.map(shown)].join(""),
    );
  }
  return EXIT.done;
}

function masked(object: KubeObject): KubeObject {
  const { apiVersion, kind, metadata, data: _data, ...rest } = object;
  if (isSecret(object))
    return { apiVersion, kind, metadata, ...rest, stringData: mapValues(valuesOf(object), () => MASK) };
  const copy = structuredClone(object);
  for (const path of concealedPathsOf(object)) update(copy, [...path], maskConcealed);
  return copy;
}

/** Quoted so that kubectl, which reads YAML 1.1, takes `on` and `0644` for the strings that they are. */
export function toYamlDocument(object: unknown): string {
  return `---\n${stringify(object, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false })}`;
}

function inProject(paths: string[], root: string): string[] {
  return paths.map((path) => (isAbsolute(path) ? path : join(root, path)));
}
