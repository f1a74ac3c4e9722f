/** Children have exactly the names that the manifest gives, so two alike would be one object. */
import { type FieldPath, type Finding, formatPath, refusal } from "../../../core/findings.ts";
import { MAX_NODE_NAME_LENGTH, podNameOf, replicaNameOf, SERVER_CONTAINER } from "../render/names.ts";
import { isMultiNode, needsReplica } from "../render/settings.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { type Located, located, locatedClaims, locatedNodes } from "./fields.ts";

function* repeats<Key extends string>(items: Located<Record<Key, string>>[], key: Key): Generator<Finding> {
  const seen = new Map<string, FieldPath>();
  for (const [item, field] of items) {
    const first = seen.get(item[key]);
    if (!first) seen.set(item[key], field);
    else {
      const message = `"${item[key]}" is also the ${key} of ${formatPath(first)}.`;
      yield refusal([...field, key], message, "Change or remove one of the two.");
    }
  }
}

export function* checkRepeats(manifest: TeamCityManifest): Generator<Finding> {
  const nodes = locatedNodes(manifest);
  const claims = locatedClaims(manifest);
  const mounts = claims.map(([{ volumeMount }, at]): Located<typeof volumeMount> => [
    volumeMount,
    [...at, "volumeMount"],
  ]);
  yield* repeats(nodes, "name");
  yield* repeats(claims, "name");
  yield* repeats(mounts, "name");
  yield* repeats(mounts, "mountPath");
  yield* repeats(located(manifest.spec.serviceList, ["spec", "serviceList"]), "name");
  yield* repeats(located(manifest.spec.ingressList, ["spec", "ingressList"]), "name");
  yield* repeats(located(manifest.spec.imagePullSecrets, ["spec", "imagePullSecrets"]), "name");
  for (const [{ spec }, at] of nodes) {
    const containers = located(spec.initContainers, [...at, "spec", "initContainers"]);
    yield* repeats(located(spec.env, [...at, "spec", "env"]), "name");
    yield* repeats(containers, "name");
    for (const [{ name, env }, field] of containers) {
      yield* repeats(located(env, [...field, "env"]), "name");
      if (name !== SERVER_CONTAINER) continue;
      yield refusal([...field, "name"], `"${name}" is the name of the server's container.`, "Choose another.");
    }
  }
}

/** Names that are valid themselves, but not for the objects that are named after them. */
export function* checkDerivedNames(manifest: TeamCityManifest): Generator<Finding> {
  const replica = replicaNameOf(manifest.spec.mainNode.name);
  if (needsReplica(manifest) && replica.length > MAX_NODE_NAME_LENGTH) {
    const fix = `Use at most ${MAX_NODE_NAME_LENGTH - replicaNameOf("").length} characters, or do without zero-downtime.`;
    yield refusal(["spec", "mainNode", "name"], `The upgrade replica's name, "${replica}", would be too long.`, fix);
  }
  for (const [{ name }, at] of locatedNodes(manifest)) {
    if (name === replica) {
      yield refusal([...at, "name"], `"${name}" is kept for the main node's upgrade replica.`, "Choose another.");
    }
    if (isMultiNode(manifest) && /^\d/.test(name)) {
      const message = `Other nodes reach this one through a Service, which cannot be named "${podNameOf(name)}".`;
      yield refusal([...at, "name"], message, "Start the name with a letter.");
    }
  }
  for (const [{ name }, at] of located(manifest.spec.serviceList, ["spec", "serviceList"])) {
    if (/^\d/.test(name))
      yield refusal([...at, "name"], `A Service cannot be named "${name}".`, "Start with a letter.");
  }
}
