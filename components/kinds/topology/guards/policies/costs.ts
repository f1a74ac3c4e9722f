/** What it costs a queue or an exchange to pass from one effective definition to another. Pure. */
import { uniqBy } from "es-toolkit/array";
import { isEqual } from "es-toolkit/predicate";
import type { Load } from "../../observe/index.ts";
import { counted, idOfRisk, type Risk, targetIdOf } from "../risks.ts";
import { type Definition, inForce, type Shift, type Target } from "./predict.ts";

const SECONDS: Partial<Record<string, number>> = { s: 1, m: 60, h: 3_600, D: 86_400, M: 2_592_000, Y: 31_536_000 };

/** Keys that are judged one by one below, or that cost nothing. What a plugin's key does is unknown. */
const KNOWN = new Set(
  `max-length max-length-bytes overflow message-ttl expires max-age delivery-limit alternate-exchange
  dead-letter-exchange dead-letter-routing-key dead-letter-strategy consumer-timeout queue-version queue-mode max-priority
  queue-leader-locator queue-master-locator target-group-size initial-cluster-size max-in-memory-length
  max-in-memory-bytes stream-max-segment-size-bytes stream-filter-size-bytes`.split(/\s+/),
);
/** Keys that only add copies of messages, so that it is their end that costs. */
const COPYING = /^(federation-upstream(-set)?|ha-.*)$/;

export interface Circumstances {
  /** What is not in it counts as unknown. */
  loads: ReadonlyMap<string, Load>;
  /** For a quorum queue that sets none. */
  deliveryLimit: number;
}

interface Passage {
  target: Target;
  before: Definition;
  after: Definition;
  load: Load;
}

export function costsOf(shifts: Shift[], { loads, deliveryLimit }: Circumstances): Risk[] {
  const risks = shifts.flatMap(({ target, before, after, doubt }) => {
    const defaults = target.type === "quorum" ? { "delivery-limit": deliveryLimit } : {};
    const obeyed = (definition: Definition) => ({ ...defaults, ...inForce(target, definition) });
    const load = target.kind === "queue" ? (loads.get(target.name) ?? {}) : { messages: 0 };
    const passage = { target, before: obeyed(before), after: obeyed(after), load };
    const rules =
      target.kind === "exchange"
        ? [alternateExchange]
        : target.type === "stream"
          ? [retention]
          : [limits, lifetimes, deadLetters];
    return [...rules, otherKeys].flatMap((rule) =>
      rule(passage).map((risk) => ({ ...risk, doubt, target: targetIdOf(target) })),
    );
  });
  return uniqBy(risks, idOfRisk);
}

function amountOf(value: unknown): number {
  if (value === undefined) return Infinity;
  const [, count, unit = ""] = /^(\d+)([a-zA-Z])$/.exec(String(value)) ?? [];
  const amount = count ? Number(count) * (SECONDS[unit] ?? 0) : Number(value) || 0;
  return amount < 0 ? Infinity : amount;
}

const isLowered = ({ before, after }: Passage, key: string) => amountOf(after[key]) < amountOf(before[key]);
const holdsAny = ({ load }: Passage) => load.messages !== 0;

function changeOf({ before, after }: Passage, key: string): string {
  const [from, to] = [before, after].map((definition) => JSON.stringify(definition[key]) ?? "unset");
  return `${key} ${from} → ${to}`;
}

function refusesWhenFull({ type }: Target, { overflow }: Definition): boolean {
  return overflow === "reject-publish" || (overflow === "reject-publish-dlx" && type === "classic");
}

function limits(passage: Passage): Risk[] {
  const { target, before, after, load } = passage;
  const [refused, refuses] = [refusesWhenFull(target, before), refusesWhenFull(target, after)];
  const measures = [
    { key: "max-length", total: load.messages, unit: "messages" },
    { key: "max-length-bytes", total: load.messages === 0 ? 0 : load.bytes, unit: "bytes of messages" },
  ];
  const risks = measures.flatMap(({ key, total, unit }): Risk[] => {
    const [limit, lowered] = [amountOf(after[key]), isLowered(passage, key)];
    if (limit === Infinity || !(lowered || (refused && !refuses))) return [];
    const change = changeOf(passage, lowered ? key : "overflow");
    const isOver = total === undefined || total > limit;
    // A classic queue takes a new limit before it takes a new `overflow`.
    if (refuses && !(isOver && !refused && target.type === "classic")) {
      const what = `refuse new messages for ${target.name}, which holds ${total ?? "an unknown number of"} ${unit}`;
      return isOver || total === limit ? [{ what, cause: change, endangers: true }] : [];
    }
    const verb = after["dead-letter-exchange"] === undefined ? "discard" : "discard or dead-letter";
    const amount = total === undefined ? "an unknown number of" : `${Math.max(0, total - limit)} of ${total}`;
    const cause = refuses
      ? `${change}, before overflow applies`
      : `${change}: the oldest go whenever it has over ${limit} ${unit}`;
    return [{ what: `${verb} ${amount} ${unit} in ${target.name}`, cause, discards: isOver, endangers: true }];
  });
  if (risks.length > 0 || !refused) return risks;
  const [cause, endangers] = [changeOf(passage, "overflow"), holdsAny(passage)];
  if (!refuses) return [{ what: `end the refusal of messages that ${target.name} has no room for`, cause, endangers }];
  return before.overflow === "reject-publish-dlx" && after.overflow !== before.overflow
    ? [{ what: `stop dead-lettering the messages that ${target.name} refuses`, cause, endangers }]
    : [];
}

function lifetimes(passage: Passage): Risk[] {
  const { target, load } = passage;
  const { name } = target;
  const byKey: Record<string, Risk> = {
    expires: {
      what: `delete queue ${name} and its ${counted(load.messages, "message")} once it is unused`,
      discards: holdsAny(passage),
    },
    // A message is given its time to live when it arrives.
    "message-ttl": { what: `let new messages in ${name} expire` },
    "delivery-limit": { what: `give up sooner on redelivered messages in ${name}` },
  };
  return Object.entries(byKey).flatMap(([key, risk]) =>
    isLowered(passage, key) ? { ...risk, cause: changeOf(passage, key), endangers: true } : [],
  );
}

function retention(passage: Passage): Risk[] {
  const what = `discard the oldest of ${counted(passage.load.messages, "message")} in stream ${passage.target.name}`;
  return ["max-age", "max-length-bytes"].flatMap((key) =>
    isLowered(passage, key)
      ? { what, cause: changeOf(passage, key), discards: holdsAny(passage), endangers: true }
      : [],
  );
}

function deadLetters(passage: Passage): Risk[] {
  const { target, before, after } = passage;
  if (before["dead-letter-exchange"] === undefined) return [];
  const changed = (...keys: string[]) => keys.find((key) => before[key] !== after[key]);
  const isAssured = (definition: Definition) =>
    target.type === "quorum" &&
    definition["dead-letter-exchange"] !== undefined &&
    definition["dead-letter-strategy"] === "at-least-once" &&
    definition.overflow === "reject-publish";

  const risks: Risk[] = [];
  const route = changed("dead-letter-exchange", "dead-letter-routing-key");
  if (route) {
    const fall = after["dead-letter-exchange"] === undefined ? "drop" : "reroute";
    const what = `${fall} the dead letters of ${target.name}`;
    risks.push({ what, cause: changeOf(passage, route), endangers: holdsAny(passage) });
  }
  if (isAssured(before) && !isAssured(after)) {
    const cause = `at-least-once ends, by ${changeOf(passage, changed("dead-letter-strategy", "overflow") ?? route!)}`;
    risks.push({ what: `discard the unconfirmed dead letters of ${target.name}`, cause, discards: holdsAny(passage) });
  }
  return risks;
}

function alternateExchange(passage: Passage): Risk[] {
  const key = "alternate-exchange";
  const [from, to] = [passage.before[key], passage.after[key]];
  const what = `${to === undefined ? "drop" : "reroute"} the messages that exchange ${passage.target.name} cannot route`;
  return from === undefined || from === to ? [] : [{ what, cause: changeOf(passage, key) }];
}

function otherKeys(passage: Passage): Risk[] {
  const { target, before, after } = passage;
  return Object.keys({ ...before, ...after })
    .filter((key) => !KNOWN.has(key) && !isEqual(before[key], after[key]))
    .filter((key) => !COPYING.test(key) || before[key] !== undefined)
    .filter((key) => target.kind === "queue" || !key.startsWith("ha-"))
    .toSorted()
    .map((key) => ({
      what: `change how ${target.kind} ${target.name} keeps messages, at an unknown cost`,
      cause: changeOf(passage, key),
      endangers: true,
    }));
}
