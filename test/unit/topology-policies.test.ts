/** The prediction of what a policy does. `test/losses/topology.test.ts` holds it against a broker. */
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { matchAll } from "../../components/kinds/topology/guards/pattern.ts";
import { costsOf } from "../../components/kinds/topology/guards/policies/costs.ts";
import {
  type Definition,
  definitionsOf,
  type Landscape,
  type Policy,
  type PolicyEdit,
  shiftsOf,
  type Target,
  withEdits,
} from "../../components/kinds/topology/guards/policies/predict.ts";
import { effectOfRisks, idOfRisk, obstaclesAmong, targetIdOf } from "../../components/kinds/topology/guards/risks.ts";
import type { Load } from "../../components/kinds/topology/observe/index.ts";
import { policyOf, SEED, TARGETS } from "../support/policy-arbitraries.ts";

const rabbitmqName = { namespace: "shop", name: "bus" };
const policy = (name: string, definition: Definition, more: Partial<Policy> = {}): Policy => ({
  name,
  pattern: "^orders",
  applyTo: "all",
  priority: 0,
  definition,
  ...more,
});
const target = (type: string, table: Definition = {}): Target => ({
  kind: type === "topic" ? "exchange" : "queue",
  name: "orders",
  type,
  arguments: table,
});
const write = (written: Policy): PolicyEdit => ({ name: written.name, policy: written });

interface Given extends Partial<Landscape> {
  others?: PolicyEdit[];
  load?: Load;
}

function risksOf(edit: PolicyEdit, { others, load = { messages: 50, bytes: 500 }, ...rest }: Given = {}) {
  const landscape = { targets: [target("classic")], policies: [], operatorPolicies: [], ...rest };
  const loads = new Map(landscape.targets.map(({ name }) => [name, load]));
  return costsOf(shiftsOf(landscape, edit, others), { loads, deliveryLimit: 20 });
}
const judged = (edit: PolicyEdit, given?: Given) => effectOfRisks("", risksOf(edit, given), rabbitmqName);

const DLX = { "dead-letter-exchange": "dead" };
const REJECT = { overflow: "reject-publish" };
const ASSURED = { ...DLX, ...REJECT, "dead-letter-strategy": "at-least-once" };
const HARSH = { "max-length": 5 };
const HARMLESS = { "queue-leader-locator": "balanced" };

describe("a pattern", () => {
  test.each([
    ["orders", "my-orders-1", true],
    ["^orders$", "orders-1", false],
    ["", "anything", true],
    [String.raw`^(?!amq\.).*`, "amq.gen", false],
    [String.raw`^[a-z_\-]{2,}\.\d+?$`, "a-b.12", true],
    ["^.$", "é", false],
    ["^..$", "é", true],
    ["é", "café", true],
  ])("%j against %j: %s", (pattern, name, expected) => {
    expect(matchAll(pattern, [name]).get(name)).toBe(expected);
  });

  test.each(
    String.raw`\Aorders orders\z (?i)ORDERS [[:alpha:]]+ \Qorders\E o++ (?>o) (o)\1 []o] [^]o] o{,2} \h (*ANY)o (`.split(
      " ",
    ),
  )("%s, which JavaScript reads otherwise or not at all, is unknown", (pattern) =>
    expect(matchAll(pattern, ["orders"]).size).toBe(0),
  );

  test("what is a letter above ASCII is unknown", () => {
    expect([...matchAll(String.raw`^\w+$`, ["café", "tea"])]).toEqual([["tea", true]]);
  });

  test("one that backtracks without end is given up on", () => {
    expect(matchAll("^(a+)+$", [`${"a".repeat(200)}!`]).size).toBe(0);
  });
});

describe("one policy", () => {
  test("says how many messages go, and where", () => {
    expect(judged(write(policy("p", HARSH)))).toMatchObject({
      impact: "destructive",
      discards: true,
      stake: expect.stringMatching(
        /^would discard 45 of 50 messages in orders on RabbitmqCluster shop\/bus \(max-length/,
      ),
    });
  });

  test.each<[string, Definition | undefined, Definition | undefined, string, boolean]>([
    ["classic", undefined, { "max-length": 100 }, "discard 0 of 50 messages", false],
    ["classic", { "max-length": 100 }, { "max-length": 10 }, "discard 40 of 50 messages", true],
    ["quorum", undefined, { "max-length-bytes": 100 }, "discard 400 of 500 bytes", true],
    ["classic", undefined, { ...HARSH, ...DLX }, "discard or dead-letter 45 of 50", true],
    ["classic", undefined, { ...HARSH, ...REJECT }, "before overflow applies", true],
    ["classic", REJECT, { ...HARSH, ...REJECT }, "refuse new messages", false],
    ["quorum", undefined, { ...HARSH, ...REJECT }, "refuse new messages", false],
    ["quorum", undefined, { ...HARSH, overflow: "reject-publish-dlx" }, "discard 45 of 50", true],
    ["quorum", { ...HARSH, ...REJECT }, HARSH, "discard 45 of 50", true],
    ["classic", REJECT, undefined, "end the refusal", false],
    ["classic", { overflow: "reject-publish-dlx" }, REJECT, "stop dead-lettering", false],
    ["classic", undefined, { expires: 1000 }, "delete queue orders and its 50 message", true],
    ["quorum", { "message-ttl": 9 }, { "message-ttl": 8 }, "expire", false],
    ["quorum", undefined, { "delivery-limit": 19 }, "give up sooner", false],
    ["quorum", { "delivery-limit": -1 }, undefined, "delivery-limit -1 → 20", false],
    ["stream", { "max-age": "1D" }, { "max-age": "23h" }, "the oldest of 50 message", true],
    ["stream", undefined, { "max-length-bytes": 9 }, "the oldest of 50 message", true],
    ["classic", DLX, undefined, "drop the dead letters", false],
    ["classic", DLX, { ...DLX, "dead-letter-routing-key": "k" }, "reroute the dead letters", false],
    ["quorum", ASSURED, { ...DLX, ...REJECT }, "unconfirmed dead letters", true],
    ["topic", { "alternate-exchange": "rest" }, HARMLESS, "drop the messages that exchange orders cannot", false],
    ["topic", { "federation-upstream": "a" }, undefined, "unknown cost", false],
    ["classic", undefined, { "a-plugins-key": 1 }, "unknown cost", false],
    ["a-plugins-type", undefined, HARSH, "cannot be told", true],
  ])("%s, from %j to %j: %s", (type, before, after, words, discards) => {
    const given = { targets: [target(type)], policies: before && [policy("p", before)] };
    const effect = judged(
      { name: "p", policy: after && policy("p", after) },
      { ...given, policies: given.policies ?? [] },
    );
    expect(effect).toMatchObject({ impact: "destructive", stake: expect.stringContaining(words) });
    expect(!!effect.discards).toBe(discards);
  });

  test.each<[Target, Definition | undefined, Definition | undefined, Partial<Policy>?]>([
    [target("classic"), undefined, HARSH, { pattern: "^mail" }],
    [target("classic"), undefined, HARSH, { applyTo: "quorum_queues" }],
    [target("classic"), undefined, { ...HARSH, "delivery-limit": 1 }],
    [target("stream"), undefined, HARSH],
    [target("topic"), undefined, HARSH],
    [target("classic"), undefined, { ...DLX, ...HARMLESS }],
    [target("classic"), undefined, { "max-length": 100, ...REJECT }],
    [target("classic"), HARSH, { "max-length": 6 }],
    [target("classic"), { expires: 5, "message-ttl": 5 }, undefined],
    [target("quorum"), undefined, { "delivery-limit": 21 }],
    [target("stream"), { "max-age": "23h" }, { "max-age": "1D" }],
    [target("classic", { "x-max-length": 5 }), undefined, { "max-length": 10 }],
    [target("classic", { "x-dead-letter-exchange": "own" }), DLX, undefined],
    [target("classic", { "x-overflow": "reject-publish" }), REJECT, undefined],
    [target("topic", { "alternate-exchange": "own" }), { "alternate-exchange": "rest" }, undefined],
    [target("topic"), undefined, { "federation-upstream": "a" }],
  ])("%#: safe on %j, from %j to %j", (only, before, after, more) => {
    const given = { targets: [only], policies: before ? [policy("p", before)] : [] };
    expect(judged({ name: "p", policy: after && policy("p", after, more) }, given).impact).toBe("safe");
  });

  test("a policy beats the argument on a stream, and for a quorum queue's overflow", () => {
    const stream = target("stream", { "x-max-age": "1h" });
    expect(judged({ name: "p" }, { targets: [stream], policies: [policy("p", { "max-age": "1D" })] }).discards).toBe(
      true,
    );
    const quorum = target("quorum", { "x-max-length": 5, "x-overflow": "reject-publish" });
    expect(judged(write(policy("p", { overflow: "drop-head" })), { targets: [quorum] }).discards).toBe(true);
  });

  test("dropping a key that the type lacks widens the match", () => {
    const policies = [policy("p", { ...HARSH, "delivery-limit": 3 })];
    expect(judged(write(policy("p", HARSH)), { policies }).discards).toBe(true);
  });

  test("a queue that gives no count is not empty", () => {
    expect(judged(write(policy("p", HARSH)), { load: {} })).toMatchObject({
      discards: true,
      stake: expect.stringContaining("an unknown number"),
    });
  });

  test("only the numbers of a stake change with the counts", () => {
    const wordsAt = (messages: number) =>
      judged(write(policy("p", { ...HARSH, expires: 9 })), { load: { messages } }).stake!.replaceAll(/\d+/g, "");
    expect(new Set([0, 1, 6, 50].map(wordsAt)).size).toBe(1);
  });
});

describe("among other policies", () => {
  const [low, guard] = [policy("low", HARSH), policy("guard", DLX, { priority: 5 })];

  test("a harmless one shadows a protective one, by rank or by a tie", () => {
    const stakeAt = (priority: number) =>
      judged(write(policy("p", HARMLESS, { priority })), { policies: [guard] }).stake;
    expect([4, 5, 6].map(stakeAt)).toEqual([undefined, expect.any(String), expect.stringContaining("drop the dead")]);
  });

  test.each([undefined, { pattern: "^mail" }, { priority: -1 }, { priority: 0 }, { applyTo: "streams" }])(
    "a harsh one is uncovered by %j",
    (more) => {
      const edit = { name: "guard", policy: more && { ...guard, ...more } };
      expect(judged(edit, { policies: [low, guard] }).discards).toBe(true);
    },
  );

  test("a harsh one that is covered is safe, unless another edit may uncover it", () => {
    const others = [write({ ...guard, pattern: "^mail" })];
    expect(judged(write(low), { policies: [guard] }).impact).toBe("safe");
    expect(judged(write(low), { policies: [guard], others }).discards).toBe(true);
  });

  test("of two covers either may go, but not both", () => {
    const policies = [low, guard, { ...guard, name: "twin" }];
    expect(judged({ name: "guard" }, { policies }).impact).toBe("safe");
    expect(judged({ name: "guard" }, { policies, others: [{ name: "twin" }] }).discards).toBe(true);
  });

  test("an operator policy's limit stays, and its overflow wins", () => {
    expect(judged(write(policy("p", { "max-length": 9 })), { operatorPolicies: [low] }).impact).toBe("safe");
    const operatorPolicies = [policy("op", { overflow: "drop-head" })];
    const given = { targets: [target("quorum")], operatorPolicies };
    expect(judged(write(policy("p", { ...HARSH, ...REJECT })), given).discards).toBe(true);
  });

  test("a pattern that cannot be read may match, and may not", () => {
    const pattern = "(?i)MAIL";
    expect(judged(write({ ...low, pattern })).stake).toContain("cannot be told whether policy low matches");
    expect(judged(write(low), { policies: [{ ...guard, pattern }] }).discards).toBe(true);
  });
});

describe("the step", () => {
  const [mild, outright] = [risksOf(write(policy("p", { "message-ttl": 9 }))), risksOf(write(policy("p", HARSH)))];
  const targets = [targetIdOf(target("classic"))];

  test.each([
    ["what the plan showed", mild, { risks: mild.map(idOfRisk), targets }, false, true],
    ["what it did not, even if approved", mild, { risks: [], targets }, true, false],
    ["what it could not see", mild, { risks: [] }, true, false],
    ["a queue made since", mild, { risks: [], targets: [] }, false, true],
    ["a queue made since, and filled", outright, { risks: [], targets: [] }, false, false],
    ["a shown discard, unapproved", outright, { risks: outright.map(idOfRisk), targets }, false, false],
    ["a shown discard, approved", outright, { risks: outright.map(idOfRisk), targets }, true, true],
  ])("meets %s", (_case, risks, foreseen, approved, writes) => {
    expect(obstaclesAmong(risks, foreseen, approved).length === 0).toBe(writes);
  });
});

describe("any edits in one pass", () => {
  const NAMES = ["a", "b", "c", "d"];
  const some = <T>(of: (name: string) => fc.Arbitrary<T>) =>
    fc.shuffledSubarray(NAMES).chain((names) => fc.tuple(...names.map(of)));
  const passes = fc.record({
    policies: some(policyOf),
    edits: some((name) =>
      fc.record({ name: fc.constant(name), policy: fc.option(policyOf(name), { nil: undefined }) }),
    ),
  });
  const planOf = (landscape: Landscape, edits: PolicyEdit[]) =>
    edits.map((edit) => risksOf(edit, { ...landscape, others: edits }));
  const RUNS = { seed: SEED, numRuns: 400 };

  test("no step finds a risk that the plan lacked, in whatever order they run", async () => {
    const property = fc.property(passes, ({ policies, edits }) => {
      const start = { targets: TARGETS, policies, operatorPolicies: [] };
      for (const [index, planned] of planOf(start, edits).entries()) {
        const found = risksOf(edits[index]!, withEdits(start, edits.slice(0, index)));
        expect(planned.map(idOfRisk)).toEqual(expect.arrayContaining(found.map(idOfRisk)));
      }
    });
    await fc.assert(property, RUNS);
  });

  test("those that are called safe, in any order, shorten no lifetime and end no dead-lettering", async () => {
    let applied = 0;
    const property = fc.property(passes, ({ policies, edits }) => {
      const start = { targets: TARGETS, policies, operatorPolicies: [] };
      const plan = planOf(start, edits);
      const safe = edits.filter((_edit, index) => plan[index]!.length === 0);
      applied += safe.length;
      for (const queue of TARGETS.filter(({ kind }) => kind === "queue")) {
        const before = definitionsOf(start)(queue);
        const kept = (now: Definition) => (then: Definition) =>
          ["message-ttl", "expires"].every((key) => Number(now[key] ?? Infinity) >= Number(then[key] ?? Infinity)) &&
          [undefined, now["dead-letter-exchange"]].includes(then["dead-letter-exchange"]);
        for (let done = 1; done <= safe.length; done++) {
          const after = definitionsOf(withEdits(start, safe.slice(0, done)))(queue);
          expect(after.filter((now) => !before.some(kept(now)))).toEqual([]);
        }
      }
    });
    await fc.assert(property, RUNS);
    expect(applied).toBeGreaterThan(100);
  });
});

test("an operator policy is judged with the policy beneath it, and with one that is being written beside it", () => {
  const landscape = {
    targets: [target("classic")],
    policies: [policy("own", { "max-length": 10 })],
    operatorPolicies: [],
  };
  const cap = (length: number): PolicyEdit => ({
    ...write(policy("own", { "max-length": length })),
    isOperators: true,
  });
  const limits = (edit: PolicyEdit, ...others: PolicyEdit[]) =>
    shiftsOf(landscape, edit, others).map(({ before, after }) => [before["max-length"], after["max-length"]]);
  expect([limits(cap(5)), limits(cap(50))]).toEqual([[[10, 5]], [[10, 10]]]);
  expect(limits(cap(50), { name: "own" })).toContainEqual([undefined, 50]);
  expect(withEdits(landscape, [cap(5)])).toMatchObject({
    policies: landscape.policies,
    operatorPolicies: [cap(5).policy],
  });
});
