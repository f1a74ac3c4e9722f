/** What must not change on a server that holds data. Pure. */
import type { V1StatefulSet } from "@kubernetes/client-node";
import { fieldOfOption, optionOf } from "../kubernetes/annotations.ts";
import { type FieldPath, type Finding, formatPath, refusal } from "../kubernetes/findings.ts";
import type { Rendered } from "../kubernetes/objects.ts";
import { hasStarted } from "../kubernetes/pods.ts";
import type { Observed } from "./observe.ts";
import { allowsRecreate, serverIn } from "./render/index.ts";
import { dataIn } from "./render/inspect.ts";
import { RECREATE_ANNOTATION, SERVER_CONTAINER } from "./render/names.ts";
import type { TeamCityManifest } from "./schema.ts";
import { compareMajor, formatVersion, type Version, versionOf } from "./version.ts";

type Set = Rendered<V1StatefulSet>;

const IMAGE = ["spec", "image"];

function fieldOfNode(index: number): FieldPath {
  return index === 0 ? ["spec", "mainNode"] : ["spec", "secondaryNodes", index - 1];
}

export function guardIdentity({ place, mains }: Pick<Observed, "place" | "mains">): Finding[] {
  const other = mains.find(({ metadata }) => metadata.name !== place.main);
  const claim = mains
    .map(({ spec }) => dataIn(spec?.template.spec)?.claim)
    .find((name) => name !== undefined && name !== place.dataClaim);
  const findings: Finding[] = [];
  if (other) {
    const message = `The main node is ${other.metadata.name}. As ${place.main}, two main nodes would share the data for a while.`;
    const fix = "Put the name back, or remove the manifest first, which keeps the claims, and add it again.";
    findings.push(refusal([...fieldOfNode(0), "name"], message, fix));
  }
  if (claim) {
    const message = `The data is on claim ${claim}. On ${place.dataClaim}, the server would start without it.`;
    const fix =
      "Put the name back. To move to a copy, remove the manifest first, which keeps the claims, and add it again.";
    findings.push(refusal(["spec", "dataDirVolumeClaim", "name"], message, fix));
  }
  return findings;
}

export function changesServiceName(desired: Set, live: Set | undefined): boolean {
  return !!live && (live.spec?.serviceName ?? "") !== (desired.spec?.serviceName ?? "");
}

export function guardServiceName(
  manifest: TeamCityManifest,
  index: number,
  desired: Set,
  live: Set | undefined,
): Finding[] {
  if (!changesServiceName(desired, live) || allowsRecreate(manifest)) return [];
  const [from, to] = [live, desired].map((set) => set?.spec?.serviceName || "unset");
  const message = `It is ${from}, and can become ${to} only by making StatefulSet ${desired.metadata.name} again, which restarts the node.`;
  return [
    refusal(
      [...fieldOfNode(index), "spec", "serviceName"],
      message,
      `To allow that, annotate the manifest ${RECREATE_ANNOTATION}: "true".`,
    ),
  ];
}

/** The newest version that may have touched the data. An image that never started, such as a mistyped one, has not. */
export function dataVersionOf({ nodes: [{ pod }], checkpoint }: Pick<Observed, "nodes" | "checkpoint">): Version | undefined {
  const images = [pod && hasStarted(pod, SERVER_CONTAINER) ? serverIn(pod.spec)?.image : undefined, checkpoint.served];
  return images.flatMap((image) => (image && versionOf(image)) || []).toSorted((a, b) => compareMajor(b, a))[0];
}

export function guardDowngrade(manifest: TeamCityManifest, from: Version, to: Version): Finding[] {
  if (compareMajor(to, from) >= 0 || optionOf(manifest, "allow-version") === formatVersion(to)) return [];
  const message = `${formatVersion(to)} cannot start on data that ${formatVersion(from)} may have converted.`;
  const excuse = `${formatPath(fieldOfOption("allow-version"))} to "${formatVersion(to)}"`;
  return [
    refusal(IMAGE, message, `If the conversion was never confirmed, or you have restored a backup, set ${excuse}.`),
  ];
}

export function refuseWithoutBackup(from: Version, to: Version, why: string): Finding {
  const message = `Going from ${formatVersion(from)} to ${formatVersion(to)} converts the data for good, and holdfast cannot back it up first: ${why}.`;
  const fix =
    "Name a Secret with an administrator's `token` in the annotation holdfast.dev/backup-token, " +
    `or take a backup yourself and say so with holdfast.dev/have-backup: "${formatVersion(to)}".`;
  return refusal(IMAGE, message, fix);
}
