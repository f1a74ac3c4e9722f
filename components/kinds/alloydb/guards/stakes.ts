/** What a change that Google takes as an ordinary update puts at stake. Pure. */
import { BlockList } from "node:net";
import { difference } from "es-toolkit/array";
import { isEqual } from "es-toolkit/predicate";
import { type Effect, worstOf } from "../../../core/impact.ts";
import type { JsonObject } from "../../../kubernetes/schema/values.ts";
import type { Applied } from "../checkpoint.ts";
import { clusterIn, idIn } from "../names.ts";
import type { Situation } from "./index.ts";

export interface Change extends Situation {
  next: Applied;
  /** Each field that the manifest sets, as it will be. */
  fields: JsonObject;
  /** How many backups the cluster's policy has made. They are counted only when that policy changes. */
  automatedBackups: number;
}

interface Policy {
  enabled?: boolean;
  quantityBasedRetention?: { count: number };
  timeBasedRetention?: { retentionPeriod: string };
  weeklySchedule?: { daysOfWeek?: string[]; startTimes?: unknown[] };
}

interface Network {
  enablePublicIp?: boolean;
  enableOutboundPublicIp?: boolean;
  authorizedExternalNetworks?: { cidrRange: string }[];
}

/** Changes to these restart an instance's database. */
const RESTARTING = [
  "machineConfig",
  "databaseFlags",
  "availabilityType",
  "gceZone",
  "queryInsightsConfig",
  "observabilityConfig",
  "clientConnectionConfig",
];
/** Flags that are off by default, and that logins, replication, an extension or a rule for passwords depend on. */
const RELIED_ON = /^(alloydb\.(iam_authentication|logical_decoding|enable_\w+)|password\.enforce_\w+)$/;

const destructive = (summary: string, stake: string): Effect => ({ impact: "destructive", summary, stake });

function labelOf({ wanted: { sort, name } }: Change): string {
  return `${sort} ${idIn(name)}${sort === "cluster" ? "" : ` of cluster ${idIn(clusterIn(name))}`}`;
}

/** A block as it is, and as it will be. */
function both<Block>({ live, fields }: Change, field: string): [Partial<Block>, Partial<Block>] {
  return [live?.[field] ?? {}, fields[field] ?? live?.[field] ?? {}] as [Partial<Block>, Partial<Block>];
}

export function combined(effects: Effect[]): Effect | undefined {
  if (effects.length < 2) return effects[0];
  return {
    impact: worstOf(effects.map(({ impact }) => impact)),
    summary: effects.map(({ summary }) => summary).join("; "),
    stake: effects.flatMap(({ stake }) => stake ?? []).join("; ") || undefined,
    discards: effects.some(({ discards }) => discards),
  };
}

/** A count and a time cannot be compared, since a count holds through any outage. */
function expiresSooner(was: Policy, is: Policy): boolean {
  const weeks = ({ quantityBasedRetention, weeklySchedule: { daysOfWeek, startTimes } = {} }: Policy) =>
    quantityBasedRetention!.count / ((daysOfWeek?.length || 7) * (startTimes?.length || 1));
  const seconds = ({ timeBasedRetention }: Policy) => Number.parseInt(timeBasedRetention?.retentionPeriod ?? "");
  if (was.quantityBasedRetention && is.quantityBasedRetention)
    return is.quantityBasedRetention.count < was.quantityBasedRetention.count || weeks(is) < weeks(was);
  return !(seconds(is) >= seconds(was));
}

function* ofCluster(change: Change): Generator<Effect> {
  const { gaps, applied, next, automatedBackups } = change;
  const label = labelOf(change);
  const version = gaps.find(({ path }) => path[0] === "databaseVersion");
  if (version)
    yield destructive(
      `upgrade from ${String(version.from)} to ${String(version.to)}, for good`,
      `${label} could not go back`,
    );
  if (gaps.some(({ path }) => path[0] === "clusterType"))
    yield destructive(
      "promote it, so that it stops following its primary for good",
      `${label} would get no more of its primary's writes`,
    );

  if (gaps.some(({ path }) => path[0] === "subscriptionType"))
    yield destructive("end its free trial, for good", `${label} would be billed from now on`);

  const [had = 0, has = 0] = both<{ enabled: boolean; recoveryWindowDays: number }>(
    change,
    "continuousBackupConfig",
  ).map(({ enabled, recoveryWindowDays = 14 }) => (enabled ? recoveryWindowDays : 0));
  if (has < had) {
    const stake = `would discard ${had - has} of ${had} days of continuous backup of ${label}`;
    yield { ...destructive("give up points in time that it can be restored to", stake), discards: true };
  }
  const [was, is] = both<Policy>(change, "automatedBackupPolicy");
  if (was.enabled && !is.enabled)
    yield destructive("stop its automated backups", `${label} would get no more automated backups`);
  if (automatedBackups > 0 && expiresSooner(was, is)) {
    const stake = `would let up to ${automatedBackups} automated backups of ${label} expire sooner`;
    yield { ...destructive("keep its automated backups for less long", stake), discards: true };
  }
  if (applied && next.deletes && (!applied.deletes || (next.force && !applied.force))) {
    const stake = `removing the manifest, or a destroy, would delete ${label}${next.force ? " with its instances" : ""}`;
    yield destructive("turn off its deletion protection", stake);
  }
}

function covers(outer: string, inner: string): boolean {
  const [[base = "", bits = "32"], [address = "", innerBits = "32"]] = [outer.split("/"), inner.split("/")];
  const range = new BlockList();
  range.addSubnet(base, Number(bits));
  return Number(bits) <= Number(innerBits) && range.check(address);
}

function* ofInstance(change: Change): Generator<Effect> {
  const { gaps } = change;
  const label = labelOf(change);
  const gapIn = (...fields: string[]) => gaps.find(({ path }) => fields.includes(String(path[0])));

  const [was, is] = both<Network>(change, "networkConfig");
  const rangesOf = ({ authorizedExternalNetworks = [] }: Network) =>
    authorizedExternalNetworks.map(({ cidrRange }) => cidrRange);
  const shutOut = rangesOf(was).filter((range) => !rangesOf(is).some((each) => covers(each, range)));
  if ((was.enablePublicIp && !is.enablePublicIp) || (was.enableOutboundPublicIp && !is.enableOutboundPublicIp))
    yield destructive("give up its public address", `whatever relies on that address of ${label} would be cut off`);
  else if (shutOut.length > 0)
    yield destructive(`stop admitting ${shutOut.join(", ")}`, `would lock clients in those ranges out of ${label}`);

  if (gapIn("activationPolicy")?.to === "NEVER") yield destructive("stop it", `${label} would serve no client`);
  for (const { path, to } of gaps.filter((gap) => gap.path[0] === "clientConnectionConfig")) {
    const needed = path[1] === "requireConnectors" ? to === true && "a connector" : to === "ENCRYPTED_ONLY" && "TLS";
    if (needed) yield destructive(`require ${needed}`, `would lock the clients without ${needed} out of ${label}`);
  }

  const [pooled, pools] = both<{ enabled: boolean }>(change, "connectionPoolConfig");
  if (pooled.enabled && !pools.enabled)
    yield destructive("stop its connection pool", `would lock out the clients that reach ${label} through the pool`);

  const [flags, newFlags] = both<Record<string, string>>(change, "databaseFlags");
  const off = Object.keys(flags).filter(
    (flag) => RELIED_ON.test(flag) && flags[flag] === "on" && newFlags[flag] !== "on",
  );
  if (off.length > 0)
    yield destructive(
      `turn off ${off.toSorted().join(", ")}`,
      `whatever relies on that in ${label} would stop working`,
    );

  if (gapIn("availabilityType")?.to === "ZONAL")
    yield destructive("give up its standby", `${label} would not survive the loss of its zone`);
  const nodes = gapIn("readPoolConfig");
  if (nodes && Number(nodes.to) < Number(nodes.from))
    yield { impact: "disruptive", summary: "this ends the connections to some nodes" };
  if (gapIn(...RESTARTING)) yield { impact: "disruptive", summary: "this may restart the database" };
}

/** Of what the provider does. */
export function effectOf(change: Change): Effect | undefined {
  const { wanted, live, applied } = change;
  if (live)
    return combined([
      ...(wanted.sort === "cluster" ? ofCluster(change) : wanted.sort === "instance" ? ofInstance(change) : []),
    ]);
  if (!applied || wanted.sort !== "cluster") return undefined;
  return destructive("make it again, without the data that it had", `${labelOf(change)} would come back empty`);
}

/** Of the step that sets a user's roles, if that is due. */
export function rolesEffectOf(change: Change): Effect | undefined {
  const { live, fields, applied } = change;
  if (!live || !fields.databaseRoles) return undefined;
  const [had, wanted] = [live.databaseRoles ?? [], fields.databaseRoles] as [string[], string[]];
  const [granted, revoked] = [difference(wanted, had).join(", "), difference(had, wanted).join(", ")];
  const work = [granted && `grant ${granted}`, revoked && `revoke ${revoked}`].filter(Boolean).join(" and ");
  if (!work) return undefined;
  const summary = isEqual(applied?.body.databaseRoles, wanted) ? `put back its roles: ${work}` : work;
  return revoked ? destructive(summary, `would take ${revoked} from ${labelOf(change)}`) : { impact: "safe", summary };
}
