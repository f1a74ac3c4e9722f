/** Random edits through the plan, the gate and the applying of it, with nobody approving. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { apply } from "../../automation/plan/apply.ts";
import { gate } from "../../automation/plan/gate.ts";
import { buildPlan, hasWork } from "../../automation/plan/plan.ts";
import { idOf, type ModelManifest, ModelStack, urnOf } from "../support/model-stack.ts";

const edits = fc.record({
  what: fc.constantFrom("add", "change", "rename", "readdress", "remove", "refused", "paused", "fails", "mend"),
  which: fc.nat(50),
  kind: fc.constantFrom("ConfigMap", "Deployment", "Queue"),
  needs: fc.array(fc.nat(50), { maxLength: 2 }),
});
type Edit = typeof edits extends fc.Arbitrary<infer Value> ? Value : never;

function edit(stack: ModelStack, { what, which, kind, needs }: Edit, serial: number): void {
  const { manifests } = stack;
  const pick = (index: number) => manifests[index % manifests.length];
  const target = pick(which);
  if (what === "add" || !target) {
    const needed = needs.flatMap((index) => pick(index)?.identity ?? []);
    manifests.push({ identity: serial, kind, name: `m${serial}`, address: 0, version: 0, needs: needed });
  } else if (what === "remove") manifests.splice(manifests.indexOf(target), 1);
  else if (what === "mend") target.trouble = undefined;
  else if (what === "change") target.version++;
  else if (what === "rename" || what === "readdress") {
    Object.assign(target, what === "rename" ? { name: `m${serial}` } : { address: serial });
    // As when a vhost is renamed: what is in it gets a new address too.
    for (const each of manifests.filter((other) => other.needs.includes(target.identity)))
      Object.assign(each, { address: serial, version: each.version + 1 });
  } else target.trouble = what;
}

async function pass(stack: ModelStack, approved: boolean) {
  const plan = buildPlan(stack.preview());
  const decision = gate(plan, "safe", approved);
  const executor = {
    wait: async () => undefined,
    run: async (run: Parameters<ModelStack["run"]>[0]) => stack.run(run),
  };
  return { plan, decision, ...(await apply(plan, decision, executor, false)) };
}

test.for([1, 2, 3])("no edit loses data or leaves state invalid, and approval converges (seed %i)", async (seed) => {
  const seen = { applied: 0, held: 0, deleted: 0, failed: 0 };
  const start = fc.array(
    edits.map((each): Edit => ({ ...each, what: "add" })),
    { minLength: 4, maxLength: 8 },
  );
  const rounds = fc.array(fc.array(edits, { minLength: 1, maxLength: 4 }), { minLength: 3, maxLength: 10 });

  const property = fc.asyncProperty(start, rounds, async (first, later) => {
    const stack = new ModelStack();
    let serial = 0;
    for (const round of [first, ...later]) {
      for (const each of round) edit(stack, each, ++serial);
      const before = new Map(stack.resources);
      const { decision, applied, failures } = await pass(stack, false);
      const now = [...stack.resources.values()];
      const gone = [...before.values()].filter(({ urn }) => !stack.resources.has(urn));
      const isAsWritten = (each: ModelManifest) => stack.resources.get(urnOf(each))?.version === each.version;

      expect(
        gone.filter(({ holdsData }) => holdsData),
        "data was lost",
      ).toEqual([]);
      for (const { identity } of gone) {
        const successor = stack.manifests.find((each) => each.identity === identity);
        expect(!successor || stack.resources.has(urnOf(successor)), "it went before its replacement").toBe(true);
      }
      const dangling = now.flatMap(({ dependencies }) => dependencies!).filter((urn) => !stack.resources.has(urn));
      expect(dangling, "state is invalid").toEqual([]);
      for (const id of applied) {
        const manifest = stack.manifests.find((each) => idOf(each) === id);
        const own = now.filter((each) => each.manifest === id).map(({ urn }) => urn);
        expect(own, "it is reported as applied").toEqual(manifest ? [urnOf(manifest)] : []);
        expect(!manifest || isAsWritten(manifest)).toBe(true);
        const needed = stack.manifests.filter(({ identity }) => manifest?.needs.includes(identity)).map(idOf);
        expect(
          needed.filter((each) => decision.waiting.includes(each)),
          "it went ahead of what it needs",
        ).toEqual([]);
      }
      const removed = new Set([...before.values()].map(({ manifest }) => manifest)).difference(
        new Set(stack.manifests.map(idOf)),
      );
      expect(
        decision.waiting.some((id) => removed.has(id)) ? gone : [],
        "one removal went while another waited",
      ).toEqual([]);
      seen.applied += applied.length;
      seen.held += decision.waiting.length;
      seen.deleted += gone.length;
      seen.failed += failures.length;
    }

    for (const each of stack.manifests) each.trouble = undefined;
    expect(await pass(stack, true)).toMatchObject({ failures: [], stopped: {}, decision: { waiting: [] } });
    expect(buildPlan(stack.preview()).manifests.filter(hasWork)).toEqual([]);
  });
  await fc.assert(property, { seed, numRuns: 150 });
  expect(Math.min(...Object.values(seen)), JSON.stringify(seen)).toBeGreaterThan(15);
});
