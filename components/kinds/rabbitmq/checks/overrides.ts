/** Checks of what the overrides produce once merged: objects that would lose data, or that Kubernetes would refuse. */
import type { V1Container, V1LabelSelector } from "@kubernetes/client-node";
import { deletesData } from "../../../core/annotations.ts";
import { type FieldPath, type Finding, refusal, warning } from "../../../core/findings.ts";
import { pruned } from "../../../kubernetes/schema/prune.ts";
import { selectorOf } from "../render/metadata.ts";
import { BROKER_CONTAINER, DATA_VOLUME, SETUP_CONTAINER } from "../render/names.ts";
import { renderService } from "../render/services.ts";
import { isPersistent, podOverrideOf } from "../render/settings.ts";
import { renderStatefulSet, type StatefulSet } from "../render/stateful-set.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { DEFAULT_IMAGE } from "../version.ts";

export const SET_OVERRIDE = ["spec", "override", "statefulSet", "spec"];
const POD_OVERRIDE = [...SET_OVERRIDE, "template", "spec"];

/** Where the override has a container, or the pod's override if it has none of that name. */
export function containerField(manifest: RabbitmqManifest, name: string): FieldPath {
  for (const list of ["containers", "initContainers"] as const) {
    const index = podOverrideOf(manifest)?.[list]?.findIndex((container) => container.name === name) ?? -1;
    if (index >= 0) return [...POD_OVERRIDE, list, index];
  }
  return POD_OVERRIDE;
}

function repeated<T extends { name?: string }>(items: T[] = []): [string, T[]][] {
  return [...Map.groupBy(items, ({ name }) => name ?? "")].filter(([name, same]) => name !== "" && same.length > 1);
}

function* checkPortNames(field: FieldPath, ports: { name?: string; port: number }[] = []): Generator<Finding> {
  for (const [name, same] of repeated(ports)) {
    yield refusal(
      [...field, "ports"],
      `Ports ${same.map(({ port }) => port).join(" and ")} would both be named "${name}".`,
      "Ports merge by number, so a new number adds a port: give it a name of its own.",
    );
  }
}

function* checkService(manifest: RabbitmqManifest): Generator<Finding> {
  const field = ["spec", "override", "service", "spec"];
  const { type, ports = [] } = renderService(manifest).spec;
  yield* checkPortNames(field, ports);
  for (const { name, port, nodePort } of ports) {
    if (!name) yield refusal([...field, "ports"], `Port ${port} has no name.`, "Give it one.");
    if (nodePort && type === "ClusterIP") {
      const fix = "Set spec.service.type to NodePort or LoadBalancer.";
      yield refusal([...field, "ports"], `A ClusterIP Service cannot have the nodePort ${nodePort}.`, fix);
    }
  }
}

function* checkRetention(manifest: RabbitmqManifest): Generator<Finding> {
  const policy = manifest.spec.override.statefulSet?.spec?.persistentVolumeClaimRetentionPolicy ?? {};
  const at = [...SET_OVERRIDE, "persistentVolumeClaimRetentionPolicy"];
  if (deletesData(manifest)) {
    if (policy.whenDeleted !== "Retain") return;
    const message = "Retain contradicts the annotation holdfast.dev/delete-data.";
    yield refusal([...at, "whenDeleted"], message, "Remove one of the two.");
    return;
  }
  for (const [when, action] of Object.entries(policy)) {
    if (action !== "Delete") continue;
    const fix = `Use Retain, or consent with the annotation holdfast.dev/delete-data: ${manifest.metadata.name}.`;
    yield refusal([...at, when], "Delete would remove the nodes' data.", fix);
  }
}

function* checkClaims(manifest: RabbitmqManifest): Generator<Finding> {
  const claims = manifest.spec.override.statefulSet?.spec?.volumeClaimTemplates ?? [];
  const field = [...SET_OVERRIDE, "volumeClaimTemplates"];
  const names = claims.map(({ metadata }) => metadata.name);
  if (claims.length === 0) return;
  if (!isPersistent(manifest)) {
    yield refusal(field, "No claims are made while spec.persistence.storage is 0.", "Remove one of the two.");
  } else if (!names.includes(DATA_VOLUME)) {
    const message = `This list (${names.join(", ")}) replaces the claim that holds each node's data.`;
    yield refusal(field, message, `Add a template named ${DATA_VOLUME}.`);
  }
  for (const [name] of repeated(claims.map(({ metadata }) => metadata))) {
    yield refusal(field, `More than one template is named "${name}".`, "Rename or remove one.");
  }
  for (const [index, { metadata, spec }] of claims.entries()) {
    if (spec.accessModes?.length && spec.resources?.requests?.storage) continue;
    const fix = "Set both accessModes and resources.requests.storage: nothing is inherited.";
    yield refusal([...field, index, "spec"], `The claim "${metadata.name}" is incomplete.`, fix);
  }
}

function selects(
  { matchLabels = {}, matchExpressions = [] }: V1LabelSelector,
  labels: Record<string, string>,
): boolean {
  const holds = ({ key, operator, values = [] }: (typeof matchExpressions)[number]) => {
    const value = labels[key];
    const isListed = value !== undefined && values.includes(value);
    return { In: isListed, NotIn: !isListed, Exists: value !== undefined, DoesNotExist: value === undefined }[operator];
  };
  const exact = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  const terms = [...exact, ...matchExpressions];
  return terms.length > 0 && terms.every(holds);
}

function* checkIdentity(manifest: RabbitmqManifest, { spec }: StatefulSet): Generator<Finding> {
  const { name } = manifest.metadata;
  const { labels = {} } = spec.template.metadata;
  if (!selects({ matchLabels: selectorOf(name) }, labels)) {
    yield refusal(
      [...SET_OVERRIDE, "template", "metadata", "labels", "app.kubernetes.io/name"],
      `The Services find the pods by this label, so it must stay "${name}".`,
      "Remove it.",
    );
  } else if (!selects(spec.selector, labels)) {
    yield refusal(
      [...SET_OVERRIDE, "selector"],
      `${JSON.stringify(spec.selector)} does not select the pods, whose labels are ${JSON.stringify(labels)}.`,
      "Correct it, or add the labels under template.metadata.labels.",
    );
  }
  const broker = spec.template.spec.containers.find((container) => container.name === BROKER_CONTAINER);
  const nodeDomain = broker?.env?.find((variable) => variable.name === "K8S_SERVICE_NAME")?.value;
  if (spec.serviceName !== nodeDomain) {
    yield warning(
      [...SET_OVERRIDE, "serviceName"],
      `Pods get their DNS names from "${spec.serviceName}", but nodes look for each other under "${nodeDomain}".`,
      "Give serviceName and the broker's K8S_SERVICE_NAME variable the same value.",
    );
  }
}

function* checkContainer(field: FieldPath, container: V1Container, volumes: string[]): Generator<Finding> {
  const { name, image, ports = [], env = [], volumeMounts = [] } = container;
  if (!image) {
    const fix = `Give it one, or correct the name: holdfast's own are ${BROKER_CONTAINER} and ${SETUP_CONTAINER}.`;
    yield refusal(field, `The new container "${name}" has no image.`, fix);
  }
  yield* checkPortNames(
    field,
    ports.map(({ name, containerPort }) => ({ name, port: containerPort })),
  );
  for (const variable of env.filter(({ value, valueFrom }) => value && valueFrom)) {
    const message = `Once merged, ${variable.name} would have both value and valueFrom.`;
    yield refusal([...field, "env"], message, "Set it in the same way as holdfast does, or remove it.");
  }
  for (const mount of volumeMounts.filter((mount) => !volumes.includes(mount.name))) {
    const message = `${mount.mountPath} mounts "${mount.name}", but there is no such volume.`;
    yield refusal([...field, "volumeMounts"], message, "Add it under volumes or volumeClaimTemplates.");
  }
}

function* checkPod(manifest: RabbitmqManifest, { spec }: StatefulSet): Generator<Finding> {
  const { containers, initContainers = [], volumes = [] } = spec.template.spec;
  const claims = (spec.volumeClaimTemplates ?? []).map(({ metadata }) => metadata?.name ?? "");
  for (const { name, ...sources } of volumes) {
    const kinds = Object.keys(sources);
    if (kinds.length > 1) {
      const message = `Once merged, volume "${name}" would be both ${kinds.join(" and ")}.`;
      yield refusal([...POD_OVERRIDE, "volumes"], message, "Add a volume of another name, and mount that.");
    } else if (claims.includes(name)) {
      const message = `Volume "${name}" is unused, because the claim of that name takes its place.`;
      yield warning([...POD_OVERRIDE, "volumes"], message, "Rename or remove it.");
    }
  }
  // A missing data claim has its own, clearer refusal.
  const mountable = [DATA_VOLUME, ...claims, ...volumes.map(({ name }) => name)];
  for (const container of [...containers, ...initContainers]) {
    yield* checkContainer(containerField(manifest, container.name), container, mountable);
  }
}

export function* checkOverrides(manifest: RabbitmqManifest): Generator<Finding> {
  const { service, statefulSet } = manifest.spec.override;
  if (service?.spec) yield* checkService(manifest);
  if (!statefulSet?.spec) return;
  const merged = pruned(renderStatefulSet(manifest, DEFAULT_IMAGE));
  yield* checkRetention(manifest);
  yield* checkClaims(manifest);
  yield* checkIdentity(manifest, merged);
  yield* checkPod(manifest, merged);
}
