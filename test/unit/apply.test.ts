import { describe, expect, test } from "vitest";
import { apply, type Run } from "../../automation/plan/apply.ts";
import { gate } from "../../automation/plan/gate.ts";
import type { ManifestPlan } from "../../automation/plan/plan.ts";
import type { Failure } from "../../automation/pulumi/events.ts";
import { manifestPlan, planWith } from "../support/plans.ts";

interface Script {
  /** These fail in any run that has them. */
  failing?: string[];
  /** Their waits end badly. */
  stuck?: string[];
  approved?: boolean;
  always?: boolean;
  general?: Failure;
}

const changed = (id: string, more?: Partial<ManifestPlan>) => manifestPlan(id, "safe", more);
const removed = (id: string, more?: Partial<ManifestPlan>) => changed(id, { state: "removed", ...more });

async function applied(manifests: ManifestPlan[], script: Script = {}) {
  const { failing = [], stuck = [], approved = false, always = false, general } = script;
  const [plan, runs] = [planWith(...manifests), [] as Run[]];
  const executor = {
    wait: async ({ id }: ManifestPlan) => (stuck.includes(id) ? "It is stuck." : undefined),
    async run(run: Run): Promise<Failure[]> {
      runs.push(run);
      const [id] = failing.filter((each) => !run.excluded.includes(each));
      return general ? [general] : id ? [{ id, message: "It failed." }] : [];
    },
  };
  const result = await apply(plan, gate(plan, "safe", approved), executor, always);
  return { ...result, runs, going: runs.map(({ going }) => going) };
}

describe("applying a plan", () => {
  test("is one run, which excludes what is held, refused or paused, and approves nothing unasked", async () => {
    const { runs } = await applied([
      changed("a"),
      manifestPlan("b", "destructive"),
      changed("c", { state: "refused" }),
      changed("d", { state: "paused" }),
      changed("e", { state: "unchanged" }),
    ]);
    expect(runs).toEqual([{ going: ["a"], excluded: ["b", "c", "d"], approved: [] }]);
  });

  test("approves only the steps of what the plan called destructive", async () => {
    const { runs } = await applied([changed("a"), manifestPlan("b", "destructive")], { approved: true });
    expect(runs).toEqual([{ going: ["a", "b"], excluded: [], approved: ["b"] }]);
  });

  test("starts no engine for nothing, unless it is told to", async () => {
    expect((await applied([manifestPlan("a", "destructive")])).runs).toEqual([]);
    expect((await applied([manifestPlan("a", "destructive")], { always: true })).runs).toMatchObject([
      { excluded: ["a"] },
    ]);
  });

  test("goes on without a failed manifest and what needs it", async () => {
    const result = await applied([changed("a"), changed("b", { needs: ["a"] }), changed("c")], { failing: ["a"] });
    expect(result).toMatchObject({ going: [["a", "b", "c"], ["c"]], applied: ["c"], failures: [{ id: "a" }] });
    expect(Object.keys(result.stopped)).toEqual(["b"]);
  });

  test("leaves out an unchanged manifest that fails", async () => {
    const result = await applied([changed("a", { state: "unchanged" }), changed("b")], { failing: ["a"] });
    expect(result).toMatchObject({ applied: ["b"], runs: [{ excluded: [] }, { excluded: ["a"] }] });
  });

  test("ends at a failure of the whole run", async () => {
    const general = { message: "Pulumi failed." };
    const result = await applied([changed("a"), changed("b", { earlier: ["a"] })], { general });
    expect(result).toMatchObject({ going: [["a"]], applied: [], failures: [general] });
  });

  const rename = [changed("new"), removed("old", { heirs: ["new"] }), removed("other")];

  test("removes only after the replacement has had a run of its own", async () => {
    expect((await applied(rename)).going).toEqual([["new"], ["old", "other", "new"]]);
  });

  test.for<Script>([{ failing: ["new"] }, { stuck: ["old"] }])(
    "removes nothing if that does not work: %j",
    async (script) => {
      const result = await applied(rename, script);
      expect(result.going).toEqual([["new"]]);
      expect(Object.keys(result.stopped).toSorted()).toEqual(["old", "other"]);
    },
  );

  const staged = [
    removed("eu/Deployment/shop/web"),
    removed("us/Deployment/shop/web", { earlier: ["eu/Deployment/shop/web"], dependsOn: ["us/ConfigMap/shop/web"] }),
    removed("us/ConfigMap/shop/web"),
  ];

  test("removes stage by stage, and what a later stage depends on with that", async () => {
    const [first, second] = (await applied(staged)).runs;
    expect(first).toMatchObject({ going: ["eu/Deployment/shop/web"] });
    expect(second).toMatchObject({ excluded: [] });
    expect((await applied(staged, { stuck: ["us/Deployment/shop/web"] })).applied).toEqual(["eu/Deployment/shop/web"]);
  });
});
