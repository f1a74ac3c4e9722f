/** What state says of manifests and their relations. Of a removed manifest it is all that is left. Pure. */
import { clusterOfId, keyOfId } from "../../components/core/names.ts";
import type { State } from "../../components/runtime/state.ts";
import { manifestOf, nameOf } from "../../components/runtime/urns.ts";

export interface Lineage {
  /** The manifests that its resources depend on. */
  dependsOn: string[];
  /** When the first of its resources was made, as an ISO time. */
  created: string;
  /** It was placed in a stage after the first, with this soak. */
  soakMs?: number;
}

/** By id. */
export function lineagesIn({ resources }: State): Map<string, Lineage> {
  const byId = Map.groupBy(resources.values(), ({ urn }) => manifestOf(urn) ?? "");
  byId.delete("");
  return new Map(
    [...byId].map(([id, own]) => {
      const others = new Set(own.flatMap(({ dependencies }) => dependencies ?? []).map(manifestOf));
      const stage = own.find(({ urn }) => nameOf(urn) === `${id}#task/stage`);
      const lineage = {
        dependsOn: [...others].filter((other): other is string => other !== undefined && other !== id).toSorted(),
        created: own.map(({ created = "" }) => created).toSorted()[0]!,
        soakMs: stage && (stage.customTimeouts?.delete ?? 0) * 1_000,
      };
      return [id, lineage];
    }),
  );
}

/** Whether they are one manifest on two clusters. */
export function areCopies(a: string, b: string): boolean {
  return a !== b && keyOfId(a) === keyOfId(b);
}

/** Whether one could be the other, renamed or moved to another namespace. */
export function areAlike(a: string, b: string): boolean {
  const [[kind, ...names], [otherKind, ...other]] = [keyOfId(a).split("/"), keyOfId(b).split("/")];
  const isNear = names.length === 1 || names.some((part, index) => part === other[index]);
  return a !== b && clusterOfId(a) === clusterOfId(b) && kind === otherKind && isNear;
}
