import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { gate, heldBy } from "../../automation/gate.ts";
import { hasWork } from "../../automation/plan.ts";
import { IMPACTS } from "../../components/kubernetes/kind.ts";
import { change, manifestPlan, planWith } from "../support/plans.ts";

const POLICIES = ["report", "approve", "safe", "all"] as const;

describe("the gate", () => {
  test.each([
    ["report", false, []],
    ["report", true, []],
    ["approve", false, []],
    ["approve", true, IMPACTS],
    ["safe", false, ["safe", "disruptive"]],
    ["safe", true, IMPACTS],
    ["all", false, IMPACTS],
  ] as const)("under %s, approved %s, applies %j", (policy, approved, applied) => {
    expect(gate(planWith(...IMPACTS.map((impact) => manifestPlan(impact, impact))), policy, approved).apply).toEqual(
      applied,
    );
  });

  test("holds what needs something that a held manifest has yet to create, and nothing else", () => {
    const plan = planWith(
      manifestPlan("creates", "destructive", { changes: [change("create", "safe")] }),
      manifestPlan("edits", "destructive"),
      manifestPlan("a", "safe", { needs: ["creates"] }),
      manifestPlan("b", "safe", { needs: ["edits"] }),
    );
    expect(gate(plan, "safe", false)).toMatchObject({ apply: ["b"], waiting: ["creates", "edits", "a"] });
  });

  test("holds everything for a destructive change that cannot be left out", () => {
    const plan = {
      ...planWith(manifestPlan("a", "safe")),
      others: [change("delete", "destructive")],
      hasOtherWork: true,
    };
    expect(gate(plan, "safe", false)).toEqual({ apply: [], waiting: ["a"], blocked: true });
  });

  test("every manifest that is not unchanged is applied or excluded, and only work is applied", async () => {
    const states = fc.constantFrom("unchanged", "changed", "removed", "refused", "paused", "skipped");
    const plans = fc
      .array(fc.tuple(fc.constantFrom(...IMPACTS), states))
      .map((rows) => planWith(...rows.map(([impact, state], index) => manifestPlan(`m${index}`, impact, { state }))));
    const property = fc.property(plans, fc.constantFrom(...POLICIES), fc.boolean(), (plan, policy, approved) => {
      const decision = gate(plan, policy, approved);
      const held = heldBy(plan, decision);
      for (const each of plan.manifests) {
        const applied = decision.apply.includes(each.id);
        expect(held.includes(each.id)).toBe(each.state !== "unchanged" && !applied);
        const isAllowed = hasWork(each) && (each.impact !== "destructive" || approved || policy === "all");
        expect(applied && !isAllowed).toBe(false);
      }
    });
    await fc.assert(property, { seed: 3 });
  });
});
