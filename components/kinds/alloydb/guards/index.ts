/** Refuses what would replace a resource, or cannot be done to it. Pure. */
import get from "es-toolkit/compat/get";
import { isEqual } from "es-toolkit/predicate";
import { optionOf } from "../../../core/annotations.ts";
import type { Difference } from "../../../core/compare.ts";
import { type Finding, formatPath, refusal, warning } from "../../../core/findings.ts";
import type { JsonObject } from "../../../kubernetes/schema/values.ts";
import type { Applied } from "../checkpoint.ts";
import { MIDNIGHT } from "../checks/index.ts";
import { primaryOf } from "../family.ts";
import { clusterIn, idIn, isSameName } from "../names.ts";
import type { Resolved } from "../wanted.ts";

export interface Situation {
  wanted: Resolved;
  live?: JsonObject;
  applied?: Applied;
  gaps: Difference[];
  /** For an instance: its cluster was last applied as a secondary. */
  wasSecondary?: boolean;
}

const LOSS = { cluster: "its data", instance: "its address", user: "its role and grants" };

const shown = (value: unknown) => JSON.stringify(value) ?? "unset";

function replacement({ sort }: Resolved, field: string[], from: unknown, to: unknown): Finding {
  const message = `Changing this from ${shown(from)} to ${shown(to)} would replace the ${sort}, and lose ${LOSS[sort]}.`;
  return refusal(field, message, `Put it back. For a new ${sort}, add a manifest of another name.`);
}

export function* guardIdentity(wanted: Resolved, was: string): Generator<Finding> {
  const parts: [string, (name: string) => string | undefined][] =
    wanted.sort === "cluster"
      ? [
          ["projectRef", (name) => name.split("/")[1]],
          ["location", (name) => name.split("/")[3]],
        ]
      : [["clusterRef", clusterIn]];
  for (const [field, partOf] of [...parts, ["resourceID", idIn] as const]) {
    if (partOf(was) !== partOf(wanted.name))
      yield replacement(wanted, ["spec", field], partOf(was), partOf(wanted.name));
  }
}

export function* guard(situation: Situation): Generator<Finding> {
  const { wanted, live } = situation;
  const plans = "queryInsightsConfig.queryPlansPerMinute";
  if (
    get(wanted.body, plans) === 0 &&
    (!live || situation.gaps.some(({ path }) => path[0] === "queryInsightsConfig"))
  ) {
    const fix = "Leave queryInsightsConfig out, and set it with gcloud.";
    yield refusal(
      ["spec", ...plans.split(".")],
      "Google's provider cannot send 0 here, and the instance would get 5.",
      fix,
    );
  }
  const { initialUser, restoreBackupSource, restoreContinuousBackupSource } = wanted.body;
  if (!live && initialUser && (restoreBackupSource ?? restoreContinuousBackupSource)) {
    yield warning(
      ["spec", "initialUser"],
      "Google ignores this in a restore, so the cluster keeps the passwords of its source.",
      "To set one, change it once the cluster has a PRIMARY instance.",
    );
  }
  if (!live && wanted.body.activationPolicy === "NEVER")
    yield refusal(
      ["spec", "activationPolicy"],
      "Google makes no instance that is stopped.",
      "Set this once it exists.",
    );
  if (live?.subscriptionType === "STANDARD" && wanted.body.subscriptionType === "TRIAL")
    yield refusal(["spec", "subscriptionType"], "A standard cluster cannot go back to a trial.", "Use STANDARD.");
  if (!live) return;
  if (wanted.sort === "cluster") return yield* guardCluster({ ...situation, live });
  const field = wanted.sort === "user" ? "userType" : "instanceType";
  const [from, to] = [live[field], wanted.body[field]];
  if (from === to || (situation.wasSecondary && from === "SECONDARY" && to === "PRIMARY")) return;
  if (field === "instanceType" && ![from, to].includes("READ_POOL")) {
    yield refusal(
      ["spec", field],
      `The instance is ${String(from)} in Google, and ${String(to)} here.`,
      "It follows its cluster's role, so put that right.",
    );
  } else yield replacement(wanted, ["spec", field], from, to);
}

function* guardCluster(situation: Situation & { live: JsonObject }): Generator<Finding> {
  const { wanted, live, applied, gaps } = situation;
  const { body } = wanted;
  const both = (path: string) => [get(live, path), get(body, path)] as [string | undefined, string | undefined];
  if (get(live, "pscConfig.pscEnabled")) {
    return yield refusal(
      [],
      "The cluster uses Private Service Connect, which a manifest cannot describe.",
      "Manage it in another way.",
    );
  }
  const key = both("encryptionConfig.kmsKeyName");
  if (!isSameName(...key)) yield replacement(wanted, ["spec", "encryptionConfig", "kmsKeyNameRef"], ...key);
  const [network, named] = both("networkConfig.network");
  if (!isSameName(network, named)) {
    yield refusal(
      ["spec", "networkConfig", "networkRef"],
      `A cluster cannot move from ${network} to ${named}.`,
      "Put it back.",
    );
  }
  for (const field of ["restoreBackupSource", "restoreContinuousBackupSource"]) {
    if (applied && !isEqual(applied.body[field], body[field]))
      yield replacement(wanted, ["spec", field], applied.body[field], body[field]);
  }
  const start = get(live, "maintenanceUpdatePolicy.maintenanceWindows[0].startTime") as unknown;
  if (!applied && isEqual(start, {}) && !get(body, "maintenanceUpdatePolicy.maintenanceWindows")) {
    yield refusal(["spec", "maintenanceUpdatePolicy"], MIDNIGHT, "Give the manifest a window at another hour.");
  }
  yield* guardRole(situation);
  yield* guardVersion(wanted, ...both("databaseVersion"));

  const step = gaps.find(({ path }) => path[0] === "clusterType" || path[0] === "databaseVersion");
  const other = gaps.find((gap) => gap !== step);
  // The provider sends the rest with a stale mask, or while the cluster is still changing.
  if (step && other) {
    yield refusal(
      ["spec", ...step.path],
      `This cannot change together with ${formatPath(other.path)}.`,
      "Apply one, and then the other.",
    );
  }
}

function* guardRole({ wanted: { body }, live, applied }: Situation & { live: JsonObject }): Generator<Finding> {
  const field = ["spec", "clusterType"];
  const [from, to] = [String(live.clusterType), String(body.clusterType)];
  const [primary, named] = [primaryOf({ body: live }), primaryOf({ body })];
  if (from === to) {
    if (isSameName(primary, named)) return;
    return yield refusal(
      ["spec", "secondaryConfig"],
      `It is a secondary of ${primary}, and not of ${named}.`,
      "Name its primary.",
    );
  }
  const edited = applied && applied.body.clusterType === from;
  if (edited && to === "PRIMARY") return;
  if (edited)
    return yield refusal(
      field,
      "A PRIMARY cluster cannot be made SECONDARY.",
      "Switch over with gcloud first, or add a new secondary.",
    );
  const cause = applied ? ", so roles were swapped outside holdfast" : "";
  const message = `The cluster is ${from}${primary ? ` to ${primary}` : ""} in Google, and ${to} here${cause}. Nothing is promoted.`;
  yield refusal(field, message, "Make the manifests say what is true, or switch back.");
}

function* guardVersion({ manifest }: Resolved, from = "", to = from): Generator<Finding> {
  const field = ["spec", "databaseVersion"];
  if (to < from)
    yield refusal(field, `A cluster cannot go back from ${from} to ${to}.`, `Use ${from}, or remove the field.`);
  else if (to !== from && optionOf(manifest, "allow-version") !== to) {
    yield refusal(
      field,
      `Going from ${from} to ${to} is a major upgrade, which cannot be undone.`,
      `Take a backup, and annotate it holdfast.dev/allow-version: ${to}.`,
    );
  }
}
