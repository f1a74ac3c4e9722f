/** What a reconciler decides: when an environment gets a pass, and what that pass looks at. Pure. */
import { difference, union } from "es-toolkit/array";
import { omit } from "es-toolkit/object";
import type { Detail } from "../plan/detail.ts";
import type { Basis } from "../plan/scope.ts";
import { awaitsAnswer, jittered, retryMs } from "./schedule.ts";
import type { PassJob, PassResult } from "./workers/jobs.ts";

/** What a person waits for goes first. */
const PRIORITIES = {
  approval: 3,
  request: 3,
  files: 3,
  resume: 3,
  drift: 2,
  secret: 2,
  window: 2,
  replan: 2,
  start: 1,
  check: 0,
  retry: 0,
};
export type Cause = keyof typeof PRIORITIES;
const WHOLE: Cause[] = ["start", "check", "request", "resume"];

/** A hand edit is often several, and a script's many more. */
const GATHER_MS = 300;

/** By id, the manifests whose health calls for a pass, each with what it has lost, or "". */
type Asking = Record<string, string | undefined>;

export interface Loop {
  /** Why a pass is wanted, and the manifests that it must look at even if their files are as they were. */
  causes: Cause[];
  suspect: string[];
  turn: "none" | "queued" | "running";
  isGathering: boolean;
  /** The next full check is on its timer. */
  hasCheck: boolean;
  /** Passes that failed in a row. */
  failures: number;
  /** What the last pass left, if the next may rely on it. */
  known?: { basis: Basis; program: string; version?: string };
  /** The manifests that are as their files say. */
  settled: string[];
  /** Those, and the ones that wait with an edit. What was last applied of them is put back from state. */
  repairable: string[];
  asking: Asking;
  /** A pass has said what to watch. */
  isWatching: boolean;
}

export const STARTED: Loop = {
  causes: ["start"],
  suspect: [],
  turn: "none",
  isGathering: false,
  hasCheck: false,
  failures: 0,
  settled: [],
  repairable: [],
  asking: {},
  isWatching: false,
};

/** What is so at the moment of an event. */
export interface Facts {
  view: Pick<Detail, "manifests" | "held" | "paused">;
  /** The digest of the program in the revision to run. There is none while the environment waits for one. */
  program?: string;
  isStopping: boolean;
  intervalMs: number;
  now: number;
  /** From 0 to 1. */
  random: number;
}

export type Event =
  | { type: "trigger"; cause: Cause }
  | { type: "suspect"; cause: Cause; ids: string[] }
  | { type: "health"; asking: Asking }
  | { type: "gathered" | "checkDue" | "retargeted" | "turnBegan" | "turnEnded" }
  /** Its turn has come, and nothing else writes. */
  | { type: "ready"; drifted: string[] }
  /** `facts.view` has its result already. */
  | { type: "passed"; ended: PassResult; program: string; causes: Cause[]; suspect: string[] };

export type Action =
  | { type: "enqueue" | "reprioritise"; priority: number }
  /** Replaces the timer of that name. Without an event, it only ends that. */
  | { type: "timer"; name: string; ms: number; event?: Event }
  | { type: "refreshSource" }
  | { type: "pass"; causes: Cause[]; suspect: string[]; since: PassJob["since"] }
  | { type: "checkHealth"; ids: string[] };

export type Decision = [Loop, ...Action[]];

export const canPass = ({ program, view }: Facts) => program !== undefined && !view.paused;

const idsWhere = ({ view }: Facts, isSo: (manifest: Detail["manifests"][number]) => boolean) =>
  view.manifests.filter(isSo).map(({ id }) => id);

export function decide(loop: Loop, event: Event, facts: Facts): Decision {
  switch (event.type) {
    case "trigger":
      return enqueue({ ...loop, causes: union(loop.causes, [event.cause]) }, facts);
    case "suspect":
      return gather(loop, event.cause, event.ids);
    case "health":
      return heed(loop, event.asking, facts);
    case "gathered":
      return enqueue({ ...loop, isGathering: false }, facts);
    case "checkDue": {
      const [next, ...actions] = enqueue({ ...loop, hasCheck: false, causes: union(loop.causes, ["check"]) }, facts);
      return [next, { type: "refreshSource" }, ...actions];
    }
    case "retargeted":
      return enqueue(loop, facts);
    case "turnBegan":
      return [{ ...loop, turn: "running" }];
    case "ready":
      return begin(loop, event.drifted, facts);
    case "passed":
      return conclude(loop, event, facts);
    case "turnEnded":
      return [{ ...loop, turn: "none" }];
  }
}

/** There is at most one entry in the queue. A more urgent cause moves it up. */
function enqueue(loop: Loop, facts: Facts): Decision {
  if (loop.causes.length === 0 || loop.turn === "running" || facts.isStopping) return [loop];
  // Without a pass to run, the first turn still finds out what to watch.
  if (!canPass(facts) && loop.hasCheck) return [loop];
  const priority = Math.max(...loop.causes.map((cause) => PRIORITIES[cause]));
  return [
    { ...loop, turn: "queued" },
    { type: loop.turn === "queued" ? "reprioritise" : "enqueue", priority },
  ];
}

function gather(loop: Loop, cause: Cause, ids: string[]): Decision {
  const next = { ...loop, causes: union(loop.causes, [cause]), suspect: union(loop.suspect, ids), isGathering: true };
  return loop.isGathering
    ? [next]
    : [next, { type: "timer", name: "gather", ms: GATHER_MS, event: { type: "gathered" } }];
}

/** Health asks for a pass once, and again when the cause of a held plan has changed, or has gone by itself. */
function heed(loop: Loop, now: Asking, facts: Facts): Decision {
  // What a pass has yet to make looks the same.
  if (loop.turn === "running") return [loop];
  const held = idsWhere(facts, ({ sync }) => sync === "Held");
  function isDue([id, loss]: [string, string | undefined]): boolean {
    if (loss === loop.asking[id]) return false;
    const { changes = [] } = facts.view.held?.manifests.find((each) => each.id === id) ?? {};
    return (loss !== undefined) !== held.includes(id) || (!!loss && !changes.some(({ stake }) => stake === loss));
  }
  const due = Object.entries(now).flatMap((entry) => (isDue(entry) ? entry[0] : []));
  const next = { ...loop, asking: { ...loop.asking, ...now } };
  return due.length > 0 ? gather(next, "drift", due) : [next];
}

function begin(loop: Loop, drifted: string[], facts: Facts): Decision {
  const { causes, suspect } = loop;
  const isWhole = causes.some((cause) => WHOLE.includes(cause));
  const ms = jittered(facts.intervalMs, facts.random);
  const check: Action[] =
    isWhole || !loop.hasCheck ? [{ type: "timer", name: "check", ms, event: { type: "checkDue" } }] : [];
  if (!canPass(facts)) return [{ ...loop, hasCheck: true }, ...check];

  const known = isWhole || loop.known?.program !== facts.program ? undefined : loop.known;
  const unsettled = idsWhere(facts, ({ sync }) => sync !== "Applied");
  const paused = idsWhere(facts, ({ sync }) => sync === "Paused");
  const since = known && { ...known, suspect: difference([...suspect, ...drifted, ...unsettled], paused) };
  return [
    { ...loop, hasCheck: true, causes: [], suspect: [] },
    ...check,
    { type: "timer", name: "retry", ms: 0 },
    { type: "pass", causes, suspect, since },
  ];
}

function conclude(loop: Loop, passed: Event & { type: "passed" }, facts: Facts): Decision {
  const { ended, program, causes, suspect } = passed;
  const [{ result, planned, inventory }, { view, intervalMs, now, random }] = [ended, facts];
  const isWhole = !!planned && !!inventory;
  const isSound =
    isWhole &&
    !(planned.scope && result === "failed") &&
    !view.held?.others.length &&
    !view.manifests.some(({ sync }) => sync === "Failed");
  // Invalid files change nothing, so what was known still holds. Any other pass that had no plan may have written.
  const learnt =
    result === "invalid"
      ? { suspect: union(loop.suspect, suspect) }
      : {
          known: isSound ? { basis: planned.basis, program, version: inventory.version } : undefined,
          settled: isWhole ? idsWhere(facts, ({ sync }) => sync === "Applied") : [],
          repairable: isWhole
            ? idsWhere(
                facts,
                ({ id, sync }) => sync === "Applied" || (sync === "Held" && id in planned.basis.manifests),
              )
            : [],
        };
  const isRetried = result === "failed" || (result === "held" && awaitsAnswer(view.held));
  const failures = isRetried ? loop.failures + 1 : 0;
  const asking = omit(loop.asking, planned?.applied ?? []);
  // What a held step would do was judged before this pass wrote, and an approval of that would be dropped.
  const holdsStep = view.held?.manifests.some(({ changes }) => changes.some(({ action }) => action === "run"));
  const isOutdated = result === "held" && holdsStep && !!planned?.applied.length && !causes.includes("replan");
  const next: Cause[] = isOutdated ? union(loop.causes, ["replan"]) : loop.causes;

  const later = (cause: Cause, ms: number | undefined): Action[] =>
    ms === undefined ? [] : [{ type: "timer", name: cause, ms, event: { type: "trigger", cause } }];
  const untilOpen = Date.parse(view.held?.opensAt ?? "") - now;
  return [
    { ...loop, ...learnt, causes: next, failures, asking, isWatching: loop.isWatching || isWhole },
    { type: "checkHealth", ids: idsWhere(facts, ({ health }) => !planned?.scope || health !== "Healthy") },
    ...later("retry", retryMs(isRetried ? "failed" : result, failures, intervalMs, random)),
    ...later("window", untilOpen < 2 * intervalMs ? untilOpen + 1 : undefined),
  ];
}
