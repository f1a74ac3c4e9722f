/** Refusals and warnings that need the manifest and nothing live. */
import { type Finding, refusal, warning } from "../../../core/findings.ts";
import { RECREATE_ANNOTATION, UPDATE_POLICY_ANNOTATION } from "../render/names.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { versionOf } from "../version.ts";
import { checkClaims, checkInitMounts } from "./claims.ts";
import { checkStartupProperties, checkVariables } from "./environment.ts";
import { checkResources } from "./memory.ts";
import { checkDerivedNames, checkRepeats } from "./names.ts";
import { checkResponsibilities } from "./responsibilities.ts";
import { checkAccessModes, checkCover, checkDatabase, checkReadiness, checkRouting } from "./sharing.ts";

function* checkImage({ spec }: TeamCityManifest): Generator<Finding> {
  if (versionOf(spec.image)) return;
  yield warning(
    ["spec", "image"],
    `"${spec.image}" does not say which TeamCity it holds, so any change of it counts as a major upgrade, and nodes may pull different versions.`,
    "Use a tag such as 2025.07.2.",
  );
}

function* checkProbes({ spec }: TeamCityManifest): Generator<Finding> {
  const probes = [
    ["readinessEndpoint", "liveness"],
    ["healthEndpoint", "startup"],
  ] as const;
  for (const [field, probe] of probes) {
    if (!/healthCheck\/ready\b/.test(spec[field].path ?? "")) continue;
    yield warning(
      ["spec", field, "path"],
      `The ${probe} probe uses this path, and would kill a server that awaits confirmation or is converting its data.`,
      "Use /healthCheck/healthy. For the readiness probe alone to use /healthCheck/ready, annotate the manifest holdfast.dev/strict-readiness.",
    );
  }
}

/** Any value but one means off, which is easy to take for on. */
function* checkSwitches({ metadata }: TeamCityManifest): Generator<Finding> {
  const switches = [
    [UPDATE_POLICY_ANNOTATION, "zero-downtime"],
    [RECREATE_ANNOTATION, "true"],
  ] as const;
  for (const [key, on] of switches) {
    const value = metadata.annotations?.[key];
    if (!value || value === on || value === "false") continue;
    yield warning(
      ["metadata", "annotations", key],
      `${JSON.stringify(value)} means off.`,
      `Use "${on}", or remove it.`,
    );
  }
}

function* checkServiceAccount({ spec }: TeamCityManifest): Generator<Finding> {
  const { name, annotations = {} } = spec.serviceAccount;
  if (name || Object.keys(annotations).length === 0) return;
  const message = "Without a name no ServiceAccount is made, so its annotations would have no effect.";
  yield refusal(["spec", "serviceAccount", "name"], message, "Name it, or remove them.");
}

const CHECKS = [
  checkImage,
  checkRepeats,
  checkDerivedNames,
  checkResources,
  checkClaims,
  checkInitMounts,
  checkResponsibilities,
  checkVariables,
  checkStartupProperties,
  checkProbes,
  checkSwitches,
  checkServiceAccount,
  checkDatabase,
  checkAccessModes,
  checkCover,
  checkRouting,
  checkReadiness,
];

export function checkManifest(manifest: TeamCityManifest): Finding[] {
  return CHECKS.flatMap((check) => [...check(manifest)]);
}
