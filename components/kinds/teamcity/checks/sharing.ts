/** What it takes for two servers to run at once: several nodes, or one node and its upgrade replica. */
import { type Finding, refusal, warning } from "../../../core/findings.ts";
import { nodeLabelsOf } from "../render/metadata.ts";
import { readyPathBeside, replicaNameOf, UPDATE_POLICY_ANNOTATION } from "../render/names.ts";
import { hasStrictReadiness, isMultiNode, isZeroDowntime, needsReplica, nodesOf } from "../render/settings.ts";
import type { TeamCityManifest } from "../schema/index.ts";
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

const selects = ({ spec }: TeamCityManifest["spec"]["serviceList"][number], labels: Record<string, string>) =>
  Object.keys(spec.selector ?? {}).length > 0 &&
  Object.entries(spec.selector!).every(([key, value]) => labels[key] === value);

/** With several nodes, TeamCity expects a proxy that keeps each user and agent on one. */
export function* checkRouting(manifest: TeamCityManifest): Generator<Finding> {
  const { mainNode, secondaryNodes, serviceList } = manifest.spec;
  const secondaries = secondaryNodes.map(({ name }) => nodeLabelsOf(manifest, name, "secondary"));
  for (const [index, service] of serviceList.entries()) {
    if (service.spec.clusterIP === "None" || !selects(service, nodeLabelsOf(manifest, mainNode.name, "main"))) continue;
    if (!secondaries.some((labels) => selects(service, labels))) continue;
    yield warning(
      ["spec", "serviceList", index, "spec", "selector"],
      "This selects the main node and secondaries alike, so users and agents reach read-only nodes at random.",
      "Select one node, and put a proxy in front that routes by TeamCity's node cookie and /healthCheck/preferredNodeStatus.",
    );
  }
}

/** A single node's upgrade has no downtime only if traffic can reach the replica that stands in for it. */
export function* checkCover(manifest: TeamCityManifest): Generator<Finding> {
  if (!needsReplica(manifest)) return;
  const { mainNode, serviceList } = manifest.spec;
  const replica = nodeLabelsOf(manifest, replicaNameOf(mainNode.name), "update-with-ro");
  if (serviceList.some((service) => selects(service, replica))) return;
  yield warning(
    ["spec", "serviceList"],
    "No Service here selects the upgrade replica, so clients reach nothing while the main node restarts.",
    `Add one that selects on app.kubernetes.io/name: ${manifest.metadata.name}, and not on a role or a node's name.`,
  );
}
