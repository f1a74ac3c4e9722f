/** Compares Kubernetes' objects and Google's resources with what they were. Pure. */
import { get } from "es-toolkit/compat";
import { isEqual } from "es-toolkit/predicate";
import type { GoogleRequest, LiveObject, Seen } from "./look.ts";

const CREDENTIALS = /^(username|password|key|\.erlang\.cookie)$/;

export const nameOf = ({ kind, metadata }: Pick<LiveObject, "kind"> & { metadata: { name: string } }) =>
  `${kind} ${metadata.name}`;

export function ofKind(objects: LiveObject[], kind: string): LiveObject[] {
  return objects.filter((object) => object.kind === kind);
}

export function credentialsIn(objects: LiveObject[]): Map<string, string> {
  return new Map(
    ofKind(objects, "Secret").flatMap((secret) =>
      Object.entries(secret.data ?? {})
        .filter(([key]) => CREDENTIALS.test(key))
        .map(([key, value]) => [`${key} in ${nameOf(secret)}`, value] as const),
    ),
  );
}

export function goneFrom(now: LiveObject[], expected: LiveObject[]): LiveObject[] {
  return expected.filter(({ metadata }) => !now.some((object) => object.metadata.uid === metadata.uid));
}

export function lossesOfObjects(first: LiveObject[], now: LiveObject[]): string[] {
  const credentials = credentialsIn(now);
  const lasting = first.filter(
    (object) => object.kind === "PersistentVolumeClaim" || nameOf(object) === "ConfigMap settings",
  );
  const policies = ofKind(now, "NetworkPolicy");
  return [
    ...goneFrom(now, lasting).map((object) => `${nameOf(object)} is gone`),
    ...[...credentialsIn(first)].flatMap(([place, value]) =>
      credentials.get(place) === value ? [] : `${place} is ${credentials.has(place) ? "another" : "gone"}`,
    ),
    ...ofKind(first, "NetworkPolicy").flatMap((policy) =>
      policies.some(({ spec }) => isEqual(spec, policy.spec)) ? [] : `nothing guards what ${nameOf(policy)} did`,
    ),
  ];
}

/**
 * A Deployment may go with its manifest. It may not while an environment declares it, nor ahead of a ConfigMap or a
 * Secret that is missing from the files too, as after a checkout of the wrong branch.
 */
export function lossesOfWorkloads(before: LiveObject[], now: LiveObject[], declared: Set<string>): string[] {
  const waiting = ["ConfigMap settings", "Secret api-key"].filter((name) => !declared.has(name));
  return ofKind(before, "Deployment").flatMap((deployment) => {
    const name = nameOf(deployment);
    const live = now.find(({ metadata }) => metadata.uid === deployment.metadata.uid);
    if (live) return live.spec?.replicas === deployment.spec?.replicas ? [] : `${name} has lost a replica`;
    if (declared.has(name)) return `${name} was deleted, though it is declared`;
    return waiting.length > 0 ? `${name} was deleted, though the removal of ${waiting.join(" and ")} waits` : [];
  });
}

export function lossesInGoogle(first: Seen["google"], now: Seen["google"]): string[] {
  return Object.entries(first).flatMap(([name, resource]) => {
    if (name.includes("/operations/")) return [];
    if (!now[name]) return `${name} is gone`;
    return ["uid", "password", "continuousBackupConfig.recoveryWindowDays"]
      .filter((field) => get(now[name], field) !== get(resource, field))
      .map((field) => `${name} has lost its ${field}`);
  });
}

/** The fake ignores what is outside a request's mask. Google need not, so a stale password must not be sent at all. */
export function strayPasswords(requests: GoogleRequest[]): string[] {
  return requests
    .filter(({ method, query, body }) => method === "PATCH" && body.password && query.updateMask !== "password")
    .map(({ path, query }) => `a change of ${query.updateMask} sent ${path} its first password again`);
}
