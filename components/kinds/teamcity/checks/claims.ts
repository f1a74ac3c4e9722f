import { PREFIX } from "../../../core/annotations.ts";
import { type FieldPath, type Finding, refusal } from "../../../core/findings.ts";
import { nameSchemas } from "../../../kubernetes/schema/metadata.ts";
import { compareQuantities } from "../../../kubernetes/schema/quantity.ts";
import { claimsOf } from "../render/settings.ts";
import type { TeamCityClaim, TeamCityManifest } from "../schema/index.ts";
import { located, locatedClaims, locatedNodes } from "./fields.ts";

const DELETE_DATA = `${PREFIX}delete-data`;

function* checkSpec({ spec }: TeamCityClaim, at: FieldPath): Generator<Finding> {
  if (compareQuantities(spec.resources?.requests?.storage ?? 0, 0) <= 0) {
    const field = [...at, "spec", "resources", "requests", "storage"];
    yield refusal(field, "The claim asks for no storage.", "Give a size, such as 10Gi.");
  }
  if (!spec.accessModes?.length) {
    const fix = "Use ReadWriteOnce for one node, or ReadWriteMany for several.";
    yield refusal([...at, "spec", "accessModes"], "The claim has no access mode.", fix);
  }
  if (spec.volumeMode === "Block") {
    yield refusal([...at, "spec", "volumeMode"], "A Block volume cannot be mounted as a folder.", "Use Filesystem.");
  }
}

function* checkMount({ volumeMount }: TeamCityClaim, at: FieldPath): Generator<Finding> {
  if (!nameSchemas.label.safeParse(volumeMount.name).success) {
    const fix = 'Use at most 63 lower-case letters, digits and "-", with a letter or digit at each end.';
    yield refusal([...at, "volumeMount", "name"], `A volume cannot be named "${volumeMount.name}".`, fix);
  }
  if (!volumeMount.mountPath) {
    yield refusal([...at, "volumeMount", "mountPath"], "This is empty.", "Give a folder, such as /storage.");
  }
}

function* checkAnnotations({ name, annotations = {} }: TeamCityClaim, at: FieldPath): Generator<Finding> {
  for (const [key, value] of Object.entries(annotations)) {
    const field = [...at, "annotations", key];
    if (key === DELETE_DATA && value !== name) {
      yield refusal(field, `${JSON.stringify(value)} is not valid.`, `Use the claim's own name, "${name}".`);
    } else if (key !== DELETE_DATA && key.startsWith(PREFIX)) {
      yield refusal(field, "A claim has no such option.", `Its only one is ${DELETE_DATA}.`);
    }
  }
}

export function* checkClaims(manifest: TeamCityManifest): Generator<Finding> {
  for (const [claim, at] of locatedClaims(manifest)) {
    for (const check of [checkSpec, checkMount, checkAnnotations]) yield* check(claim, at);
  }
  if (manifest.spec.dataDirVolumeClaim.volumeMount.readOnly) {
    const field = ["spec", "dataDirVolumeClaim", "volumeMount", "readOnly"];
    yield refusal(field, "TeamCity writes to its data directory.", "Remove the field.");
  }
}

export function* checkInitMounts(manifest: TeamCityManifest): Generator<Finding> {
  const volumes = claimsOf(manifest).map(({ volumeMount }) => volumeMount.name);
  const mounts = locatedNodes(manifest)
    .flatMap(([{ spec }, at]) => located(spec.initContainers, [...at, "spec", "initContainers"]))
    .flatMap(([{ volumeMounts }, at]) => located(volumeMounts, [...at, "volumeMounts"]));
  for (const [{ name }, at] of mounts) {
    if (volumes.includes(name)) continue;
    yield refusal([...at, "name"], `The pod has no volume "${name}".`, `Use one of ${volumes.join(", ")}.`);
  }
}
