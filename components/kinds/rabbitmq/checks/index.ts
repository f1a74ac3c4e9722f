/** Refusals and warnings that need the manifest and nothing live. */
import { type FieldPath, type Finding, refusal, warning } from "../../../core/findings.ts";
import { compareQuantities } from "../../../kubernetes/schema/quantity.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import { brokerOverrideOf, imageOf, isPersistent, replicasOf, tlsOf } from "../render/settings.ts";
import { VAULT_PREFIX } from "../render/vault.ts";
import { DEFAULT_STORAGE, type RabbitmqManifest } from "../schema/index.ts";
import { LEGACY_PROBE } from "../switches.ts";
import { versionOf } from "../version.ts";
import { checkConfig } from "./config.ts";
import { checkOverrides, containerField, SET_OVERRIDE } from "./overrides.ts";

/** The field that decides the broker's image. */
function imageField(manifest: RabbitmqManifest): FieldPath {
  return brokerOverrideOf(manifest)?.image
    ? [...containerField(manifest, BROKER_CONTAINER), "image"]
    : ["spec", "image"];
}

/** The field that decides the number of nodes. */
export function replicasField({ spec }: RabbitmqManifest): FieldPath {
  return spec.override.statefulSet?.spec?.replicas === undefined ? ["spec", "replicas"] : [...SET_OVERRIDE, "replicas"];
}

function* checkReplicas(manifest: RabbitmqManifest): Generator<Finding> {
  const replicas = replicasOf(manifest);
  if (replicas === 0 || replicas % 2 === 1) return;
  yield warning(
    replicasField(manifest),
    `${replicas} nodes survive no more failures than ${replicas - 1}, and an even split stops them all.`,
    `Use an odd number, such as ${replicas + 1}.`,
  );
}

function* checkImage(manifest: RabbitmqManifest): Generator<Finding> {
  const image = imageOf(manifest);
  if (image === undefined || versionOf(image)) return;
  yield warning(
    imageField(manifest),
    `"${image}" does not say which RabbitMQ series it holds, so it gets the startup probe of 4.2.4 and later.`,
    `Use a tag such as 4.2.5-management. If you keep this one and it is older, annotate ${LEGACY_PROBE}.`,
  );
}

function* checkResources(manifest: RabbitmqManifest): Generator<Finding> {
  const own = manifest.spec.resources;
  const overridden = brokerOverrideOf(manifest)?.resources;
  const limits = { ...own.limits, ...overridden?.limits };
  const requests = { ...own.requests, ...overridden?.requests };
  const overrideField = [...containerField(manifest, BROKER_CONTAINER), "resources"];
  for (const [resource, request] of Object.entries(requests)) {
    const limit = limits[resource];
    if (limit === undefined) continue;
    const field = [...(overridden?.requests?.[resource] ? overrideField : ["spec", "resources"]), "requests", resource];
    const order = compareQuantities(request, limit);
    if (order > 0) {
      yield refusal(field, `The request, ${request}, is above the limit, ${limit}.`, "Lower it, or raise the limit.");
    } else if (order < 0 && resource === "memory") {
      const message = `The memory request is ${request} and the limit ${limit}: a busy node may evict the broker.`;
      yield warning(field, message, "Make them equal.");
    }
  }
  const limit = overridden?.limits?.memory;
  if (limit !== undefined && compareQuantities(limit, own.limits?.memory ?? 0) !== 0) {
    yield warning(
      [...overrideField, "limits", "memory"],
      `The broker sizes its memory alarm from spec.resources (${own.limits?.memory ?? "no limit"}), not from ${limit}.`,
      "Set the limit in spec.resources.",
    );
  }
}

function* checkPersistence(manifest: RabbitmqManifest): Generator<Finding> {
  const { storage, storageClassName, emptyDir } = manifest.spec.persistence;
  const at = (field: string) => ["spec", "persistence", field];
  if (!isPersistent(manifest)) {
    if (storageClassName) {
      yield warning(at("storageClassName"), `"${storageClassName}" is unused while storage is 0.`, "Remove it.");
    }
    return;
  }
  if (emptyDir?.medium || emptyDir?.sizeLimit) {
    yield warning(at("emptyDir"), `This is unused while storage is ${storage}.`, "Remove it, or set storage to 0.");
  }
  if (!manifest.spec.override.statefulSet?.spec?.volumeClaimTemplates?.length) return;
  const unused = { storage: storage === DEFAULT_STORAGE ? undefined : storage, storageClassName };
  for (const [field, value] of Object.entries(unused)) {
    if (!value) continue;
    const message = `"${value}" is unused, because the override's volumeClaimTemplates replace this claim.`;
    yield warning(at(field), message, "Set it in the template named persistence.");
  }
}

function* checkTls(manifest: RabbitmqManifest): Generator<Finding> {
  const { secretName, caSecretName, disableNonTLSListeners } = manifest.spec.tls;
  if (disableNonTLSListeners && !tlsOf(manifest).enabled) {
    yield refusal(
      ["spec", "tls", "disableNonTLSListeners"],
      "TLS is off, so this would close every port.",
      "Set spec.tls.secretName, or remove this field.",
    );
  }
  if (caSecretName && !secretName) {
    yield refusal(
      ["spec", "tls", "caSecretName"],
      `"${caSecretName}" would verify no client, because spec.tls.secretName is not set.`,
      "Set it, or remove this field.",
    );
  }
}

function* checkVault({ spec }: RabbitmqManifest): Generator<Finding> {
  const { vault, externalSecret } = spec.secretBackend;
  if (!vault) return;
  const at = ["spec", "secretBackend", "vault"];
  const { pkiIssuerPath, ...certificate } = vault.tls ?? {};
  if (!vault.role && !vault.annotations?.[`${VAULT_PREFIX}role`]) {
    yield warning([...at, "role"], "Vault's agent has no role to log in with.", "Name the Vault role.");
  }
  if (vault.defaultUserPath && externalSecret?.name) {
    const message = `Both Vault and the Secret "${externalSecret.name}" would supply the default user.`;
    yield refusal([...at, "defaultUserPath"], message, "Remove this field or spec.secretBackend.externalSecret.");
  }
  if (pkiIssuerPath && spec.tls.secretName) {
    const message = `Both Vault and the Secret "${spec.tls.secretName}" would supply the certificate.`;
    yield refusal([...at, "tls", "pkiIssuerPath"], message, "Remove this field or spec.tls.secretName.");
  }
  for (const [field, value] of Object.entries(pkiIssuerPath ? {} : certificate)) {
    if (!value) continue;
    const message = `"${value}" has no effect, because no certificate is issued without pkiIssuerPath.`;
    yield refusal([...at, "tls", field], message, "Set pkiIssuerPath, or remove this field.");
  }
}

const CHECKS = [
  checkReplicas,
  checkImage,
  checkResources,
  checkPersistence,
  checkConfig,
  checkTls,
  checkVault,
  checkOverrides,
];

export function checkManifest(manifest: RabbitmqManifest): Finding[] {
  return CHECKS.flatMap((check) => [...check(manifest)]);
}
