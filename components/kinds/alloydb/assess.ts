/** Reads Google and the notes, asks the guards, and lays out one resource with its steps. */
import { compact } from "es-toolkit/array";
import { isEqual } from "es-toolkit/predicate";
import { deletesData, isOn } from "../../core/annotations.ts";
import { type Finding, refusal, warning } from "../../core/findings.ts";
import type { Effect } from "../../core/impact.ts";
import type { Context } from "../../core/kind.ts";
import { labelOf, type Live, refOf } from "../../core/objects.ts";
import { refuseForeign } from "../../core/owner.ts";
import type { Assessment, CloudResource, Task } from "../../core/parts.ts";
import { ownerOf } from "../../kubernetes/objects/ownership.ts";
import {
  type Applied,
  appliedOf,
  appliedRef,
  digestOfPassword,
  ownershipOf,
  ownershipRef,
  readApplied,
} from "./checkpoint.ts";
import { declarer, provider } from "./declare.ts";
import { memberNamed } from "./family.ts";
import { compare } from "./fields.ts";
import { alloyDb, type AlloyDbApi, type Resource } from "./google/api.ts";
import { googleConfigIn } from "./google/settings.ts";
import { guard, guardIdentity } from "./guards/index.ts";
import { type Change, combined, effectOf, rolesEffectOf } from "./guards/stakes.ts";
import { clusterIn, CONNECTOR, isSameName, locationIn } from "./names.ts";
import { readPassword } from "./password.ts";
import { argumentsOf } from "./render.ts";
import type { AlloyManifest } from "./schema/index.ts";
import { busyWith, setLogin, settle } from "./steps.ts";
import { passwordOf, resolve, type Resolved } from "./wanted.ts";

export async function assess(manifest: AlloyManifest, context: Context, owner: string): Promise<Assessment> {
  const wanted = resolve(manifest, context.all);
  const [applied, password] = await Promise.all([lastApplied(manifest, context), readPassword(manifest, context)]);
  const paused = isOn(manifest, "paused");
  const moved = applied && !paused ? [...guardIdentity(wanted, applied.name)] : [];
  if (moved.length > 0) return { findings: moved, phases: [] };

  // A pause keeps what was applied, whatever the manifest has come to say.
  const { sort, name, body } = (paused && applied) || wanted;
  const ownership = await context.live(ownershipRef(manifest, name));
  const isOurs = ownerOf(ownership) === owner;
  if (paused && !isOurs && !applied) return { findings: [], phases: [] };

  const api = alloyDb(context.config);
  const [live, parent] = await Promise.all([api.get(name), sort === "cluster" ? undefined : api.get(clusterIn(name))]);
  const next: Applied = (paused && applied) || {
    sort,
    name,
    body,
    // Google cannot delete a secondary instance, and the provider would only say that it had.
    deletes: deletesData(manifest) && (live ?? body).instanceType !== "SECONDARY",
    force: manifest.kind === "AlloyDBCluster" && manifest.spec.deletionPolicy === "FORCE",
    password: password.value === undefined ? applied?.password : digestOfPassword(password.value),
  };

  const comparison = compare(next, live, applied?.body);
  const cluster = sort === "instance" ? memberNamed(clusterIn(name), context.all) : undefined;
  const wasSecondary = cluster && (await lastApplied(cluster.manifest, context))?.body.clusterType === "SECONDARY";
  const situation = { wanted, live, applied, gaps: comparison.gaps, wasSecondary };
  const changesPolicy = comparison.gaps.some(({ path }) => path[0] === "automatedBackupPolicy");
  const automatedBackups = changesPolicy ? await countAutomatedBackups(api, name) : 0;
  const change = { ...situation, next, fields: comparison.fields, automatedBackups };
  const adopting = context.adopting || isOn(manifest, "adopt");
  const stranger = await guardOwner(wanted, { live, ownership, isOurs, adopting }, context);

  const resource: CloudResource = {
    part: "resource",
    key: `${sort}/${name}`,
    exists: !!live,
    mayBeTakenBack: isOurs || isOn(manifest, "adopt"),
    unmet: comparison.gaps,
    effect: effectOf(change),
    provider,
    declare: declarer(next, argumentsOf(next, comparison, !!live), !!live, password.value),
  };
  const config = googleConfigIn(context.config);
  const busy = busyWith(live) ?? busyWith(parent);
  const hasWork = !isEqual(JSON.parse(JSON.stringify(next)), applied) || !live || comparison.gaps.length > 0;
  const waiting = settle.task(
    { names: [name, clusterIn(name)], config },
    busy && hasWork ? { impact: "safe", summary: `wait, since ${busy}` } : undefined,
  );
  return {
    findings: [...stranger, ...password.findings, ...guard(situation)],
    phases: [
      [ownershipOf(manifest, next)],
      [{ ...waiting, secret: true }],
      [resource],
      sort === "instance" ? [] : [loginTask(change, live && password.value, config)],
      [appliedOf(manifest, next)],
    ],
  };
}

async function lastApplied(manifest: AlloyManifest, context: Context): Promise<Applied | undefined> {
  return readApplied(await context.live(appliedRef(manifest)));
}

/** `password` is that of a resource which exists: a create sends its own. A cluster that is adopted keeps the one it has. */
function loginTask(change: Change, password: string | undefined, config: Record<string, string>): Task {
  const { next, applied } = change;
  const { sort, name, body } = next;
  const changed = applied
    ? applied.password !== next.password || !isEqual(applied.body.initialUser, body.initialUser)
    : sort === "user";
  const rotation: Effect | undefined =
    password && changed ? { impact: "safe", summary: "set the password" } : undefined;
  const roles = rolesEffectOf(change);
  const written = {
    ...(roles && { databaseRoles: body.databaseRoles }),
    ...(rotation && (sort === "user" ? { password } : { initialUser: { ...(body.initialUser as object), password } })),
  };
  const input = { name, config, updateMask: Object.keys(written).join(), body: written };
  return { ...setLogin.task(input, combined(compact([roles, rotation]))), secret: true };
}

async function countAutomatedBackups(api: AlloyDbApi, cluster: string): Promise<number> {
  const all = await api.list(locationIn(cluster), "backups");
  return all.filter(({ type, clusterName }) => type === "AUTOMATED" && isSameName(String(clusterName), cluster)).length;
}

async function guardOwner(
  { manifest, name }: Resolved,
  { live, ownership, isOurs, adopting }: { live?: Resource; ownership?: Live; isOurs: boolean; adopting: boolean },
  context: Context,
): Promise<Finding[]> {
  if (await context.live(refOf(manifest))) {
    const message = `Config Connector's own ${labelOf(refOf(manifest))} is still in the cluster, and deleting that deletes the database.`;
    return [
      (isOurs ? warning : refusal)(
        [],
        message,
        `Annotate it ${CONNECTOR}deletion-policy: abandon, and only then delete it.`,
      ),
    ];
  }
  if (isOurs || !live) return [];
  if ((ownership?.data as { deletes?: string } | undefined)?.deletes === "true") {
    const fix = "Apply that manifest without holdfast.dev/delete-data first.";
    return [refusal([], `${name} belongs to ${ownerOf(ownership)}, whose removal deletes it.`, fix)];
  }
  return adopting || ownership ? [] : refuseForeign(name, undefined);
}

export function firstResources(manifest: AlloyManifest): CloudResource[] {
  const { sort, name, body } = resolve(manifest, [manifest]);
  const next = { sort, name, body, deletes: deletesData(manifest), force: false };
  const declare = declarer(
    next,
    argumentsOf(next, compare(next, undefined, undefined), false),
    false,
    passwordOf(manifest)?.source.value,
  );
  return [
    { part: "resource", key: `${sort}/${name}`, exists: false, mayBeTakenBack: false, unmet: [], provider, declare },
  ];
}
