/** When a change to permissions, tags or limits locks a client out. Pure. */
import { matchAll } from "./pattern.ts";
import { listOf, type Risk } from "./risks.ts";

export const RIGHTS = ["configure", "write", "read"] as const;
export type Permissions = Record<(typeof RIGHTS)[number], string>;

/** Names that clients use though no list has them: the default exchange, and a queue that the server names. */
const UNLISTED = ["amq.default", "amq.gen-0"];
const IMPLIED: Partial<Record<string, string[]>> = {
  administrator: ["monitoring", "policymaker", "management"],
  monitoring: ["management"],
  policymaker: ["management"],
};

/** The broker reads an empty pattern as `^$`. */
const allowsNothing = (pattern: string) => pattern === "" || pattern === "^$";
export const allowsAll = (pattern: string) => /^\^?\.[*+]\$?$/.test(pattern);

export function grantsAny(permissions: Permissions): boolean {
  return RIGHTS.some((right) => !allowsNothing(permissions[right]));
}

/** `names` are the vhost's queues and exchanges. */
export function narrowing(user: string, before: Permissions, after: Permissions, names: string[]): Risk[] {
  const all = [...names, ...UNLISTED];
  return RIGHTS.flatMap((right) => {
    const [from, to] = [before[right], after[right]];
    if (from === to || allowsNothing(from) || allowsAll(to)) return [];
    const [had, has] = [matchAll(from, all), matchAll(to || "^$", all)];
    const lost = all.filter((name) => had.get(name) !== false && !has.get(name));
    // A client may declare its queues only while it runs, so a right that ends altogether always counts.
    if (lost.length === 0 && !allowsNothing(to)) return [];
    return {
      what: `take from user ${user} the right to ${right}`,
      cause: `${JSON.stringify(from)} → ${JSON.stringify(to)}`,
      doubt: lost.length > 0 ? `which bears on ${listOf(lost)}` : undefined,
    };
  });
}

export function droppedTags(user: string, before: string[], after: string[]): Risk[] {
  const kept = new Set(after.flatMap((tag) => [tag, ...(IMPLIED[tag] ?? [])]));
  const lost = before.filter((tag) => !kept.has(tag));
  return lost.length > 0 ? [{ what: `take from user ${user} its access as ${listOf(lost)}` }] : [];
}

/** A limit that leaves no room turns away the next client, or the one that reconnects. */
export function tightening(holder: string, key: string, limit: number, used: number): Risk[] {
  return used < limit ? [] : [{ what: `refuse new ${key} of ${holder}, which has ${used}`, cause: `limit ${limit}` }];
}
