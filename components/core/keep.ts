/** How Helm, Argo CD and Flux are told not to delete something. Manifests that were written for them mean it here too. */
import { deletesData, fieldOfOption } from "./annotations.ts";
import { type Finding, refusal } from "./findings.ts";
import type { Manifest } from "./format.ts";

const HELM = "helm.sh/resource-policy";
const ARGO = "argocd.argoproj.io/sync-options";
const FLUX = "kustomize.toolkit.fluxcd.io/prune";

type Annotated = Pick<Manifest, "metadata">;

const is = (value: string | undefined, wanted: string) => value?.trim().toLowerCase() === wanted;

/** Argo CD has one option for a removed manifest and one for a deleted application. Either counts for both. */
function hasSyncOption({ metadata }: Annotated, value: string): boolean {
  const options = metadata.annotations?.[ARGO]?.split(",") ?? [];
  return options.some((option) => is(option, `prune=${value}`) || is(option, `delete=${value}`));
}

/** The annotation or label that asks for it to outlive its manifest. */
export function keptBy(object: Annotated): string | undefined {
  const { annotations = {}, labels = {} } = object.metadata;
  if (is(annotations[HELM], "keep")) return HELM;
  if (hasSyncOption(object, "false")) return ARGO;
  return is(annotations[FLUX], "disabled") || is(labels[FLUX], "disabled") ? FLUX : undefined;
}

export function asksToConfirmRemoval(object: Annotated): boolean {
  return hasSyncOption(object, "confirm");
}

export function checkKeep(manifest: Manifest): Finding[] {
  const key = keptBy(manifest);
  if (!key || !deletesData(manifest)) return [];
  return [refusal(fieldOfOption("delete-data"), `It also has ${key}, which keeps everything.`, "Keep one of the two.")];
}
