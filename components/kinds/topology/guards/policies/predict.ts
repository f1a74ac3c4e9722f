/**
 * Which definition each queue and exchange has before and after a policy is written or removed. The broker offers no
 * dry run, so this follows its `rabbit_policy` and the `capabilities` of its queue types, as of 4.1 and 4.2. Pure.
 */
import { memoize } from "es-toolkit/function";
import { mergeWith, pickBy } from "es-toolkit/object";
import { matchAll } from "../pattern.ts";

export type Definition = Partial<Record<string, unknown>>;

export interface Policy {
  name: string;
  pattern: string;
  applyTo: string;
  priority: number;
  definition: Definition;
}

export interface Target {
  kind: "queue" | "exchange";
  name: string;
  type: string;
  arguments: Definition;
}

/** One vhost. */
export interface Landscape {
  targets: Target[];
  policies: Policy[];
  operatorPolicies: Policy[];
}

/** Without a `policy`, a removal. */
export interface PolicyEdit {
  name: string;
  policy?: Policy;
  /** It is of an operator policy. */
  isOperators?: boolean;
}

/** The definitions are what the broker calls effective: its policy merged with its operator policy. */
export interface Shift {
  target: Target;
  before: Definition;
  after: Definition;
  /** Why it may not happen. */
  doubt?: string;
}

const MIRRORING = "ha-mode ha-params ha-sync-mode ha-promote-on-shutdown ha-promote-on-failure queue-master-locator";
const OF_STREAMS = "max-age stream-max-segment-size-bytes initial-cluster-size";
const OF_QUORUM = "delivery-limit dead-letter-strategy max-in-memory-length max-in-memory-bytes target-group-size";
const OF_CLASSIC = `max-priority queue-mode ${MIRRORING}`;
const NOT_OF_STREAMS = "expires message-ttl dead-letter-exchange dead-letter-routing-key max-length overflow";

/** A policy with any key that a type `lacks` does not match its queues at all. */
const QUEUE_TYPES: Partial<Record<string, { applyTo: string; lacks: string[] }>> = {
  classic: { applyTo: "classic_queues", lacks: `${OF_STREAMS} ${OF_QUORUM}`.split(" ") },
  quorum: { applyTo: "quorum_queues", lacks: `${OF_STREAMS} ${OF_CLASSIC}`.split(" ") },
  stream: { applyTo: "streams", lacks: `${OF_CLASSIC} ${OF_QUORUM} ${NOT_OF_STREAMS}`.split(" ") },
};

const LOWER_WINS = /^(expires|message-ttl|delivery-limit|max-length(-bytes)?|max-in-memory-(length|bytes))$/;

/** The forms that one named policy may have at some moment. `undefined` is none. */
type Slot = (Policy | undefined)[];
/** `undefined` when it cannot be told. */
type Fits = (policy: Policy | undefined) => boolean | undefined;

/** Each of `others` may be made before `edit` or after it, so every order is covered. */
export function shiftsOf(landscape: Landscape, edit: PolicyEdit, others: PolicyEdit[] = []): Shift[] {
  const { targets } = landscape;
  const sortOf = (isOperators = false) => (isOperators ? landscape.operatorPolicies : landscape.policies);
  function slotsIn(isOperators = false, except?: string): Slot[] {
    const [live, edits] = [sortOf(isOperators), others.filter((other) => !!other.isOperators === isOperators)];
    const names = new Set([...live, ...edits].flatMap(({ name }) => (name === except ? [] : name)));
    return [...names]
      .toSorted()
      .map((name) => [
        live.find((each) => each.name === name),
        ...edits.flatMap((each) => (each.name === name ? [each.policy] : [])),
      ]);
  }
  const [old, wanted] = [sortOf(edit.isOperators).find(({ name }) => name === edit.name), edit.policy];
  // One policy of each sort applies, so those of the other sort do not compete with this one.
  const [slots, beside] = [slotsIn(edit.isOperators, edit.name), slotsIn(!edit.isOperators)];
  const mergeWithOther = (own?: Policy, other?: Policy) => (edit.isOperators ? merge(other, own) : merge(own, other));
  const fitsOf = matcherOf(targets);

  return targets.flatMap((target) => {
    const fits = fitsOf(target);
    if (fits(old) === false && fits(wanted) === false) return [];
    const [earlier, later] = [winnersOf([...slots, [old]], fits), winnersOf([...slots, [wanted]], fits)];
    const rest = winnersOf(beside, fits);
    // It is this edit's doing only if the old form gives way, or the new one prevails.
    const isOwn = (from?: Policy, to?: Policy) =>
      (!!old && from === old && (to === wanted || rankOf(to) <= old.priority)) ||
      (!!wanted && to === wanted && rankOf(from) <= wanted.priority);
    const pairs = earlier.flatMap((from) => later.flatMap((to) => (isOwn(from, to) ? { from, to } : [])));
    const unsure = [...earlier, ...later, ...rest].find((policy) => fits(policy) === undefined);
    const doubt = unsure
      ? `as it cannot be told whether policy ${unsure.name} matches`
      : earlier.length * later.length * rest.length > 1
        ? "depending on which policy prevails"
        : undefined;
    return pairs.flatMap(({ from, to }) =>
      rest.map((other) => ({ target, before: mergeWithOther(from, other), after: mergeWithOther(to, other), doubt })),
    );
  });
}

/** Every effective definition that `target` may have now. There are several after a tie or an unreadable pattern. */
export function definitionsOf(landscape: Landscape): (target: Target) => Definition[] {
  const fitsOf = matcherOf(landscape.targets);
  return (target) => {
    const among = (policies: Policy[]) => winnersOf(slotsOf(policies), fitsOf(target));
    const operators = among(landscape.operatorPolicies);
    return among(landscape.policies).flatMap((policy) => operators.map((operator) => merge(policy, operator)));
  };
}

/** What a queue or exchange obeys, once its `x-` arguments have had their say. */
export function inForce({ kind, type, arguments: table }: Target, definition: Definition): Definition {
  if (kind === "exchange") return { ...definition, ...pickBy(table, (_value, key) => key === "alternate-exchange") };
  const entries = Object.entries(table).flatMap(([key, value]) =>
    key.startsWith("x-") ? [[key.slice(2), value]] : [],
  );
  return mergeWith({ ...definition }, Object.fromEntries(entries), (policy: unknown, argument: unknown, key) => {
    if (policy === undefined) return argument;
    if (type === "stream" || (type === "quorum" && key === "overflow")) return policy;
    return LOWER_WINS.test(key) ? lower(policy, argument) : argument;
  });
}

export function withEdits(landscape: Landscape, edits: PolicyEdit[]): Landscape {
  function edited(live: Policy[], isOperators: boolean): Policy[] {
    const own = edits.filter((edit) => !!edit.isOperators === isOperators);
    return [
      ...live.filter(({ name }) => !own.some((edit) => edit.name === name)),
      ...own.flatMap(({ policy }) => policy ?? []),
    ];
  }
  return {
    ...landscape,
    policies: edited(landscape.policies, false),
    operatorPolicies: edited(landscape.operatorPolicies, true),
  };
}

function merge(policy: Policy | undefined, operator: Policy | undefined): Definition {
  return mergeWith({ ...policy?.definition }, operator?.definition ?? {}, (own: unknown, imposed: unknown, key) =>
    own !== undefined && LOWER_WINS.test(key) ? lower(own, imposed) : imposed,
  );
}

/** A negative limit is none. */
function lower(a: unknown, b: unknown): number {
  const both = [Number(a), Number(b)];
  return both.some((each) => each < 0) ? Math.max(...both) : Math.min(...both);
}

const slotsOf = (policies: Policy[]): Slot[] => policies.map((policy) => [policy]);
const rankOf = (policy: Policy | undefined) => policy?.priority ?? -Infinity;

/** The policies that may be the one that applies: those that no slot is sure to outrank. */
function winnersOf(slots: Slot[], fits: Fits): (Policy | undefined)[] {
  const assured = (slot: Slot) => Math.min(...slot.map((form) => (fits(form) ? rankOf(form) : -Infinity)));
  const floor = Math.max(...slots.map(assured));
  return [undefined, ...slots.flat().filter((form) => fits(form) !== false)].filter((form) => rankOf(form) >= floor);
}

function matcherOf(targets: Target[]): (target: Target) => Fits {
  const names = targets.map(({ name }) => name);
  const matches = memoize((pattern: string) => matchAll(pattern, names));
  return (target) => (policy) => {
    const suits = policy ? suitsType(policy, target) : false;
    return suits === false ? false : matches(policy!.pattern).get(target.name) && suits;
  };
}

function suitsType({ applyTo, definition }: Policy, { kind, type }: Target): boolean | undefined {
  if (kind === "exchange") return applyTo === "all" || applyTo === "exchanges";
  const known = QUEUE_TYPES[type];
  if (!known) return applyTo === "exchanges" ? false : undefined;
  return ["all", "queues", known.applyTo].includes(applyTo) && !known.lacks.some((key) => key in definition);
}
