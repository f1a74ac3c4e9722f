import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { excludedBy, gate } from "../../automation/plan/gate.ts";
import { hasWork, type ManifestPlan } from "../../automation/plan/plan.ts";
import { IMPACTS } from "../../components/core/impact.ts";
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

  const removed = (id: string, more?: Partial<ManifestPlan>) => manifestPlan(id, "safe", { state: "removed", ...more });
  const appliedOf = (approved: boolean, ...manifests: ManifestPlan[]) =>
    gate(planWith(...manifests), "safe", approved).apply;

  test("a Secret that exists waits with the User that holds it", () => {
    const user = manifestPlan("user", "destructive", { needs: ["secret"], holds: ["secret"] });
    expect(appliedOf(false, manifestPlan("secret", "safe"), user)).toEqual([]);
    expect(appliedOf(false, manifestPlan("secret", "safe", { isAbsent: true }), user)).toEqual(["secret"]);
    expect(appliedOf(true, manifestPlan("secret", "safe"), user)).toEqual(["secret", "user"]);
  });

  test("holds what depends on a held change, however far down, and nothing else", () => {
    const plan = planWith(
      manifestPlan("vhost", "destructive"),
      manifestPlan("exchange", "safe", { needs: ["vhost"] }),
      manifestPlan("binding", "safe", { needs: ["exchange"] }),
      manifestPlan("other", "safe"),
    );
    expect(gate(plan, "safe", false)).toMatchObject({ apply: ["other"], waiting: ["vhost", "exchange", "binding"] });
    expect(gate(plan, "safe", true).waiting).toEqual([]);
  });

  test("builds on what is refused or paused, but not on what it was going to be", () => {
    const manifests = [
      manifestPlan("cluster", "safe", { state: "paused" }),
      manifestPlan("vhost", "safe", { state: "refused", isAbsent: true }),
      manifestPlan("new queue", "safe", { needs: ["cluster"] }),
      manifestPlan("in that vhost", "safe", { needs: ["vhost"] }),
      manifestPlan("renamed queue", "safe", { needs: ["cluster"], deletes: true }),
    ];
    expect(appliedOf(true, ...manifests)).toEqual(["new queue"]);
  });

  test("holds every removal while one waits", () => {
    const manifests = [
      manifestPlan("edit", "safe"),
      removed("deployment"),
      removed("config", { impact: "destructive" }),
    ];
    expect(appliedOf(false, ...manifests)).toEqual(["edit"]);
  });

  test("holds a rename whole, but not a new manifest that nothing has moved to", () => {
    const manifests = [
      manifestPlan("new", "safe"),
      manifestPlan("unrelated", "safe"),
      manifestPlan("queue", "safe", { needs: ["new"], dependsOn: ["old"] }),
      removed("old", { impact: "destructive", heirs: ["new", "unrelated"] }),
    ];
    expect(appliedOf(false, ...manifests)).toEqual(["unrelated"]);
    expect(appliedOf(true, ...manifests)).toHaveLength(4);
  });

  test("lets no approval remove what a refused manifest is to replace, or what a paused one depends on", () => {
    expect(
      appliedOf(true, manifestPlan("new", "safe", { state: "refused" }), removed("old", { heirs: ["new"] })),
    ).toEqual([]);
    expect(
      appliedOf(true, manifestPlan("app", "safe", { state: "paused", dependsOn: ["config"] }), removed("config")),
    ).toEqual([]);
  });

  test("holds everything for a destructive change that cannot be left out", () => {
    const plan = {
      ...planWith(manifestPlan("a", "safe")),
      others: [change("delete", "destructive")],
      hasOtherWork: true,
    };
    expect(gate(plan, "safe", false)).toEqual({ apply: [], waiting: ["a"], reasons: {}, blocked: true });
  });

  test("every manifest that is not unchanged is applied or excluded, and only work is applied", async () => {
    const states = fc.constantFrom("unchanged", "changed", "removed", "refused", "paused", "skipped");
    const plans = fc
      .array(fc.tuple(fc.constantFrom(...IMPACTS), states))
      .map((rows) => planWith(...rows.map(([impact, state], index) => manifestPlan(`m${index}`, impact, { state }))));
    const property = fc.property(plans, fc.constantFrom(...POLICIES), fc.boolean(), (plan, policy, approved) => {
      const decision = gate(plan, policy, approved);
      const held = excludedBy(plan, decision);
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
