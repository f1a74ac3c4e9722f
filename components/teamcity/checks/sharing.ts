/** What it takes for two servers to run at once: several nodes, or one node and its upgrade replica. */
import { type Finding, refusal, warning } from "../../kubernetes/findings.ts";
import { nodeLabelsOf } from "../render/metadata.ts";
import { podNameOf, readyPathBeside, replicaNameOf, UPDATE_POLICY_ANNOTATION } from "../render/names.ts";
import { hasStrictReadiness, isMultiNode, isZeroDowntime, needsReplica, nodesOf } from "../render/settings.ts";
import type { TeamCityManifest } from "../schema.ts";
import { locatedClaims } from "./fields.ts";

function hasExternalDatabase(manifest: TeamCityManifest): boolean {
  if (manifest.spec.databaseSecret.secret) return true;
  return nodesOf(manifest).every(({ spec }) => spec.env.some(({ name }) => name === "TEAMCITY_DB_URL"));
}

export function* checkDatabase(manifest: TeamCityManifest): Generator<Finding> {
  if (hasExternalDatabase(manifest)) return;
  const field = ["spec", "databaseSecret"];
  if (needsReplica(manifest)) {
    const message = "A zero-downtime upgrade starts a second server, which cannot share the built-in database.";
    yield refusal(field, message, `Name an external database's Secret, or remove ${UPDATE_POLICY_ANNOTATION}.`);
  } else if (isMultiNode(manifest)) {
    const fix = "Name an external database's Secret, unless the data directory already configures one.";
    yield warning(field, "Several nodes cannot share the built-in database.", fix);
  }
}

export function* checkAccessModes(manifest: TeamCityManifest): Generator<Finding> {
  if (!isMultiNode(manifest) && !isZeroDowntime(manifest)) return;
  const others = isMultiNode(manifest) ? "the secondary nodes" : "the upgrade replica";
  for (const [{ name, spec }, at] of locatedClaims(manifest)) {
    const modes = spec.accessModes ?? [];
    const field = [...at, "spec", "accessModes"];
    if (modes.includes("ReadWriteOncePod")) {
      yield refusal(field, `Only one pod can mount "${name}", so ${others} would never start.`, "Use ReadWriteMany.");
    } else if (modes.includes("ReadWriteOnce") && !modes.includes("ReadWriteMany")) {
      const message = `"${name}" is ReadWriteOnce, so ${others} can start only on the main node's machine.`;
      yield warning(field, message, "Use ReadWriteMany, or keep the pods together with an affinity.");
    }
  }
}

export function* checkReadiness(manifest: TeamCityManifest): Generator<Finding> {
  const { path } = manifest.spec.readinessEndpoint;
  if (!isZeroDowntime(manifest) || hasStrictReadiness(manifest) || path === readyPathBeside(path)) return;
  yield warning(
    ["metadata", "annotations", UPDATE_POLICY_ANNOTATION],
    "The readiness probe passes while a node starts or awaits confirmation, so some clients will see its maintenance page.",
    'Annotate the manifest holdfast.dev/strict-readiness: "true", which restarts the nodes once.',
  );
}

/** An upgrade has no downtime only if traffic can reach whatever stands in for the main node. */
export function* checkCover(manifest: TeamCityManifest): Generator<Finding> {
  if (!isZeroDowntime(manifest)) return;
  const { mainNode, secondaryNodes, serviceList } = manifest.spec;
  const covers = isMultiNode(manifest)
    ? secondaryNodes.map(({ name }) => nodeLabelsOf(manifest, name, "secondary"))
    : [nodeLabelsOf(manifest, replicaNameOf(mainNode.name), "update-with-ro")];
  const isCovered = serviceList
    .filter(({ name }) => !secondaryNodes.some((node) => podNameOf(node.name) === name))
    .map(({ spec }) => Object.entries(spec.selector ?? {}))
    .some((terms) => terms.length > 0 && covers.some((labels) => terms.every(([key, value]) => labels[key] === value)));
  if (isCovered) return;
  const cover = isMultiNode(manifest) ? "a secondary node" : "the upgrade replica";
  yield warning(
    ["spec", "serviceList"],
    `No Service here selects ${cover}, so clients reach nothing while the main node restarts.`,
    `Add one that selects on app.kubernetes.io/name: ${manifest.metadata.name}, and not on a role or a node's name.`,
  );
}
