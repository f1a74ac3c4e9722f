/** Everything that can be said of manifests without a cluster. */
import { KINDS } from "../kinds.ts";
import { checkOptions } from "../kubernetes/annotations.ts";
import { isRefusal, refusal } from "../kubernetes/findings.ts";
import type { Manifest } from "../kubernetes/format.ts";
import type { Kind } from "../kubernetes/kind.ts";
import { isUsableName } from "../kubernetes/names.ts";
import { keyOf, type KubeObject, labelOf, refOf } from "../kubernetes/objects.ts";
import { plainKind } from "../plain/index.ts";
import { type Loaded, type Problem, problemAt } from "./problems.ts";
import { readManifests } from "./read.ts";

export interface Checked extends Loaded {
  kind: Kind;
  /** What a first install makes. */
  rendered: KubeObject[];
}

export async function checkManifests(paths: string[]): Promise<{ manifests: Checked[]; problems: Problem[] }> {
  const read = await readManifests(paths, KINDS);
  const all = read.manifests.map(({ manifest }) => manifest);
  const manifests = read.manifests.map((loaded): Checked => {
    const kind: Kind = KINDS.find((each) => each === loaded.format) ?? plainKind;
    return { ...loaded, kind, rendered: kind.render(loaded.manifest, all) };
  });
  // A manifest that did not parse would be reported again by each one that names it.
  const among = (read.problems.some(isRefusal) ? [] : manifests).flatMap((checked) =>
    (checked.kind.checkAmong?.(checked.manifest, all) ?? []).map((finding) => problemAt(checked, finding)),
  );
  return {
    manifests,
    problems: [...read.problems, ...manifests.flatMap(checkOne), ...among, ...checkOverlaps(manifests, all)],
  };
}

function checkOne(checked: Checked): Problem[] {
  const { kind, manifest } = checked;
  const findings = [...checkOptions(manifest, kind.options), ...(checked.format ? [] : (kind.check?.(manifest) ?? []))];
  if (!isUsableName(manifest.metadata.name)) {
    findings.push(refusal(["metadata", "name"], 'A name cannot hold "#", "*" or "::".', "Choose another."));
  }
  return findings.map((finding) => problemAt(checked, finding));
}

/** Two manifests that make one object would undo each other, and removing either would delete it. */
function checkOverlaps(manifests: Checked[], all: Manifest[]): Problem[] {
  const makers = new Map<string, Checked>();
  return manifests.flatMap((checked) =>
    [...checked.rendered.map(refOf), ...(checked.kind.provides?.(checked.manifest, all) ?? [])].flatMap((made) => {
      const key = keyOf(made);
      const first = makers.get(key) ?? checked;
      makers.set(key, first);
      if (first === checked) return [];
      const other = `${labelOf(refOf(first.manifest))} in ${first.source.file}`;
      const message = `It makes ${labelOf(made)}, and so does ${other}.`;
      return problemAt(checked, refusal(["metadata", "name"], message, "Remove or rename one of the two."));
    }),
  );
}
