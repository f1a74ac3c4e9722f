import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { ManifestView } from "../../automation/plan/detail.ts";
import {
  type Action,
  type Cause,
  decide,
  type Event,
  type Facts,
  type Loop,
  STARTED,
} from "../../automation/service/loop.ts";
import type { PassResult } from "../../automation/service/workers/jobs.ts";

const manifest = (id: string, sync: ManifestView["sync"] = "Applied") => ({ id, label: id, cluster: "local", sync });
const FACTS: Facts = {
  view: { manifests: [manifest("a"), manifest("b")] },
  program: "p",
  isStopping: false,
  intervalMs: 600_000,
  now: 0,
  random: 0.5,
};
const basis = { settings: "", manifests: { a: "", b: "" } as Record<string, string> };
const GOOD = {
  result: "converged",
  message: "",
  planned: { basis, applied: [] as string[] },
  inventory: { version: "1" },
} as PassResult;

function play(loop: Loop, events: Event[], facts: Partial<Facts> = {}): { loop: Loop; actions: Action[] } {
  const actions: Action[] = [];
  for (const event of events) {
    const [next, ...more] = decide(loop, event, { ...FACTS, ...facts });
    loop = next;
    actions.push(...more);
  }
  return { loop, actions };
}
const BEGIN: Event[] = [{ type: "turnBegan" }, { type: "ready", drifted: [] }];
const end = (ended: PassResult, suspect: string[] = [], causes: Cause[] = []): Event[] => [
  { type: "passed", ended, program: "p", causes, suspect },
  { type: "turnEnded" },
  { type: "retargeted" },
];
const ofType = <Type extends Action["type"]>({ actions }: { actions: Action[] }, type: Type) =>
  actions.filter((action): action is Action & { type: Type } => action.type === type);
const QUIET = play(STARTED, [...BEGIN, ...end(GOOD)]).loop;
const drift = (...ids: string[]): Event => ({ type: "suspect", cause: "drift", ids });

test("the first pass looks at everything, and then nothing is queued", () => {
  const played = play(STARTED, [{ type: "retargeted" }, ...BEGIN, ...end(GOOD)]);
  expect(ofType(played, "pass")).toEqual([{ type: "pass", causes: ["start"], suspect: [], since: undefined }]);
  expect([ofType(played, "enqueue").length, played.loop.turn, played.loop.settled]).toEqual([1, "none", ["a", "b"]]);
});

test("hand edits are gathered into one pass, of what they touched and what waits, but not of what is paused", () => {
  const view = { manifests: [manifest("a"), manifest("b"), manifest("c", "Held"), manifest("d", "Paused")] };
  const played = play(QUIET, [drift("a"), drift("a", "d"), { type: "gathered" }, ...BEGIN], { view });
  expect(ofType(played, "timer").filter(({ name }) => name === "gather")).toHaveLength(1);
  expect(ofType(played, "pass").map(({ since }) => since?.suspect)).toEqual([["a", "c"]]);
});

test.each<[string, Event, Partial<Facts>]>([
  ["a full check", { type: "checkDue" }, {}],
  ["a request", { type: "trigger", cause: "request" }, {}],
  ["another program", { type: "trigger", cause: "files" }, { program: "q" }],
])("%s has the pass look at everything", (_name, event, facts) => {
  expect(ofType(play(QUIET, [event, ...BEGIN], facts), "pass").map(({ since }) => since)).toEqual([undefined]);
});

test("a step that was held while the pass wrote is planned again, once", () => {
  const held = {
    others: [],
    manifests: [{ id: "b", changes: [{ action: "run" }] }],
  } as unknown as Facts["view"]["held"];
  const causesAfter = (applied: string[], causes: Cause[]) => {
    const ended = { ...GOOD, result: "held", planned: { basis, applied } } as PassResult;
    return play(QUIET, end(ended, [], causes), { view: { ...FACTS.view, held } }).loop.causes;
  };
  expect([causesAfter(["a"], ["files"]), causesAfter([], ["files"]), causesAfter(["a"], ["replan"])]).toEqual([
    ["replan"],
    [],
    [],
  ]);
});

test("an approval moves a queued check up", () => {
  expect(play(QUIET, [{ type: "checkDue" }, { type: "trigger", cause: "approval" }]).actions).toEqual([
    { type: "refreshSource" },
    { type: "enqueue", priority: 0 },
    { type: "reprioritise", priority: 3 },
  ]);
});

test("a paused environment has no pass, and keeps its causes for the resume", () => {
  const view = { ...FACTS.view, paused: { by: "on-call", at: "" } };
  const paused = play(QUIET, [drift("a"), { type: "gathered" }, { type: "checkDue" }, ...BEGIN], { view });
  expect([ofType(paused, "pass"), paused.loop.causes, paused.loop.suspect]).toEqual([[], ["drift", "check"], ["a"]]);
});

test("failures back off, and leave nothing to repair from; invalid files leave what was known", () => {
  const failed = end({ result: "failed", message: "" });
  const played = play(QUIET, [...BEGIN, ...failed, ...BEGIN, ...failed]);
  expect(ofType(played, "timer").flatMap(({ name, ms, event }) => (name === "retry" && event ? ms : []))).toEqual([
    2_000, 4_000,
  ]);
  expect(played.loop).toMatchObject({ known: undefined, settled: [] });
  const invalid = play(QUIET, [drift("a"), ...BEGIN, ...end({ result: "invalid", message: "" }, ["a"])]);
  expect(invalid.loop).toMatchObject({ known: QUIET.known, settled: ["a", "b"], suspect: ["a"] });
});

test("a window that opens soon gets a pass", () => {
  const held = { id: "1", approvable: true, manifests: [], others: [], opensAt: new Date(5_000).toISOString() };
  const timers = ofType(play(QUIET, [...BEGIN, ...end(GOOD)], { view: { ...FACTS.view, held } }), "timer");
  expect(timers.at(-1)).toMatchObject({ ms: 5_001, event: { cause: "window" } });
});

test("health asks once, and again when what was held has mended itself", () => {
  const health = (a: boolean): Event => ({ type: "health", asking: { a: a ? "" : undefined } });
  const asked = play(QUIET, [health(true)]).loop;
  const answered = play(asked, [{ type: "gathered" }, ...BEGIN, ...end(GOOD)]).loop;
  const view = { manifests: [manifest("a", "Held")] };
  const after = (needsPass: boolean) => play(answered, [health(needsPass)], { view }).loop.suspect;
  expect([asked.suspect, after(true), after(false)]).toEqual([["a"], [], ["a"]]);
});

test("a loss that takes another form is planned again, once", () => {
  const change = { action: "accept" as const, subject: "", drift: false, fields: [], restarts: [] };
  const changes = [{ ...change, impact: "destructive" as const, stake: "is being deleted" }];
  const planned = { id: "a", label: "a", state: "changed", impact: "destructive" as const, changes, notes: [] };
  const held = { id: "1", approvable: true, others: [], manifests: [planned] };
  const view = { manifests: [manifest("a", "Held")], held };
  const after = (loop: Loop, a: string) =>
    play({ ...loop, suspect: [] }, [{ type: "health", asking: { a } }], { view }).loop;
  const replaced = after(QUIET, "was replaced");
  const suspects = [after(QUIET, "is being deleted"), replaced, after(replaced, "was replaced")].map(
    (each) => each.suspect,
  );
  expect(suspects).toEqual([[], ["a"], []]);
});

test("a plan that is held for want of an answer is made again, and its manifest is still repaired meanwhile", () => {
  function after(stake: string) {
    const impact = "destructive" as const;
    const changes = [{ action: "run" as const, subject: "", drift: false, fields: [], restarts: [], impact, stake }];
    const manifests = [{ id: "a", label: "a", state: "changed", impact, changes, notes: [] }];
    const view = {
      manifests: [manifest("a", "Held"), manifest("removed", "Held")],
      held: { id: "1", approvable: true, others: [], manifests },
    };
    const played = play(QUIET, [...BEGIN, ...end({ ...GOOD, result: "held" })], { view });
    return [ofType(played, "timer").some(({ name, event }) => name === "retry" && event), played.loop.repairable];
  }
  expect(["would risk messages that cannot be counted", "would discard 5 messages"].map(after)).toEqual([
    [true, ["a"]],
    [false, ["a"]],
  ]);
});

test("whatever happens when, there is one turn at a time and no suspect is forgotten", () => {
  const happening = fc.constantFrom("a", "b", "files", "gathered", "check", "advance", "advance");
  fc.assert(
    fc.property(fc.array(happening, { maxLength: 60 }), (happenings) => {
      let [loop, queued] = [QUIET, 0];
      const unseen = new Set<string>();
      for (const each of [...happenings, "gathered", ...Array<string>(4).fill("advance")]) {
        const advance = { none: [], queued: BEGIN, running: end(GOOD) }[loop.turn];
        const known: Record<string, Event[]> = {
          advance,
          files: [{ type: "trigger", cause: "files" }],
          gathered: [{ type: "gathered" }],
          check: [{ type: "checkDue" }],
        };
        if (!known[each]) unseen.add(each);
        if (known[each] === BEGIN) queued--;
        const played = play(loop, known[each] ?? [drift(each)]);
        loop = played.loop;
        queued += ofType(played, "enqueue").length;
        expect(queued).toBe(loop.turn === "queued" ? 1 : 0);
        for (const { since } of ofType(played, "pass"))
          for (const id of since?.suspect ?? ["a", "b"]) unseen.delete(id);
      }
      expect([[...unseen], loop.turn]).toEqual([[], "none"]);
    }),
    { seed: 1 },
  );
});
