import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { gate } from "../../automation/plan/gate.ts";
import type { ManifestPlan } from "../../automation/plan/plan.ts";
import { wavesOf } from "../../automation/plan/waves.ts";
import type { Health } from "../../components/core/health.ts";
import { checkManifests } from "../../components/environment/check.ts";
import { chosenBy, readChoice } from "../../components/environment/placement/choice.ts";
import { stageBlocker } from "../../components/environment/placement/stages.ts";
import { placedStatus } from "../../components/environment/placement/status.ts";
import { order } from "../../components/manifests/order.ts";
import { formatProblem } from "../../components/manifests/problems.ts";
import { manifestsIn } from "../support/alloydb-manifests.ts";
import { manifestPlan, planWith } from "../support/plans.ts";

const CLUSTERS = {
  local: {},
  eu1: { labels: { region: "eu", tier: "canary" } },
  eu2: { labels: { region: "eu" } },
  us: { labels: { region: "us" } },
};

async function read(...manifests: object[]) {
  const folder = await mkdtemp(join(tmpdir(), "holdfast-unit-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "all.yaml"), manifests.map((each) => stringify(each)).join("---\n"));
  const { manifests: checked, problems } = await checkManifests([folder], CLUSTERS);
  return { entries: order(checked), said: problems.map(formatProblem).join("\n") };
}

const annotated = (values: Record<string, string>) => ({
  name: "x",
  annotations: Object.fromEntries(Object.entries(values).map(([key, value]) => [`holdfast.dev/${key}`, value])),
});
const broker = (values: Record<string, string>) => ({
  apiVersion: "rabbitmq.com/v1beta1",
  kind: "RabbitmqCluster",
  metadata: annotated(values),
  spec: { replicas: 3 },
});
const wrapper = (names: string[], template: object = {}) => ({
  apiVersion: "clusters.verrazzano.io/v1alpha1",
  kind: "MultiClusterConfigMap",
  metadata: { name: "x", labels: { own: "label" } },
  spec: { placement: { clusters: names.map((name) => ({ name })) }, template, spec: null },
});

describe("a placement", () => {
  test.for([
    ["eu1, us, eu1", "eu1 us"],
    ["region=eu", "eu1 eu2"],
    ["region == eu, tier != canary", "eu2"],
    ["region in (eu, us), !tier", "eu2 us"],
    ["region notin (eu)", "local us"],
    ["tier, region=eu", "eu1"],
    ["constructor=x", ""],
  ] as const)("%s is on %s", ([text, names]) => {
    expect(chosenBy(readChoice(text)!, CLUSTERS).join(" ")).toBe(names);
  });

  test("gives each cluster its overrides in order, and each stage those before it", async () => {
    const overrides = "region=eu: {spec: {replicas: 5}}\neu2: {spec: {replicas: null}}";
    const { entries, said } = await read(
      broker({ placement: "region in (eu, us)", stages: "tier=canary; region=eu", overrides }),
    );
    expect(said).toBe("");
    expect(entries.map(({ cluster, manifest, earlier }) => [cluster, manifest, earlier.length])).toMatchObject([
      ["eu1", { spec: { replicas: 5 } }, 0],
      ["eu2", { spec: { replicas: 1 } }, 1],
      ["us", { spec: { replicas: 3 } }, 2],
    ]);
    expect(entries[0]!.manifest.metadata.annotations).toBeUndefined();
  });

  test("a wrapper is its template under its own name, once for each cluster", async () => {
    const { entries } = await read(
      wrapper(["us", "us"], { metadata: { name: "other", labels: { a: "b" } }, data: { k: "v" } }),
    );
    expect(entries.map(({ id, manifest }) => [id, manifest])).toEqual([
      [
        "us/ConfigMap/default/x",
        {
          apiVersion: "v1",
          kind: "ConfigMap",
          metadata: { name: "x", namespace: "default", labels: { a: "b", "verrazzano-managed": "true" } },
          data: { k: "v" },
        },
      ],
    ]);
  });

  const deployment = (overrides: string) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: annotated({ placement: "us", overrides }),
    spec: { selector: {}, template: { spec: { containers: [{ name: "a" }] } } },
  });
  test.for<[string, object[]]>([
    ["There is no cluster asia", [broker({ placement: "asia" })]],
    ["matches no cluster in holdfast:clusters", [broker({ placement: "region=asia" })]],
    ["chooses no clusters", [broker({ placement: "" })]],
    ["There is no cluster us in the placement", [broker({ placement: "eu1", stages: "us" })]],
    ["This needs a placement", [broker({ stages: "us" })]],
    ["time between stages", [broker({ placement: "us", soak: "5m" })]],
    [
      "On us, spec.replcas: There is no such field",
      [broker({ placement: "eu1, us", overrides: "us: {spec: {replcas: 5}}" })],
    ],
    [
      "cannot change apiVersion, kind or metadata",
      [broker({ placement: "us", overrides: "us: {metadata: {name: y}}" })],
    ],
    ["not a map from clusters to patches", [broker({ placement: "us", overrides: "- us" })]],
    ['needs its "name"', [deployment("us: {spec: {template: {spec: {containers: [{image: b}]}}}}")]],
    ["cannot be placed", [manifestsIn("shop").cluster("x", {}, annotated({ placement: "us" }))]],
    ["It is placed nowhere", [wrapper([])]],
    ["all.yaml:9:5: error", [wrapper(["asia"])]],
    ["and so does", [wrapper(["us", "local"]), { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "x" } }]],
  ])("refused: %s", async ([words, manifests]) => {
    expect((await read(...manifests)).said).toContain(words);
  });
});

describe("the effective state", () => {
  const entriesOf = (text: string) =>
    text.split(", ").flatMap((each) => (each ? { name: each[0]!, state: each.slice(2), message: each } : []));
  test.for([
    ["a b", "a Succeeded, b Succeeded", "Succeeded"],
    ["a b", "a Succeeded, b Pending", "Pending"],
    ["a b", "a Failed, b Succeeded", "Failed"],
    ["a b", "a Failed", "Failed"],
    ["a b", "a Succeeded", "Pending"],
    ["a b", "", "Pending"],
    ["a b", "a Succeeded, b Odd", "Pending"],
    ["a", "a Succeeded, c Failed", "Succeeded"],
    ["a b", "a Succeeded, c Succeeded", "Pending"],
    ["a a", "a Succeeded", "Succeeded"],
    ["a a b", "a Succeeded", "Pending"],
    ["a b", "a Succeeded, a Succeeded", "Pending"],
    ["a", "a Failed, a Succeeded", "Succeeded"],
  ] as const)("of %s with %j is %s", ([placement, entries, state]) => {
    const status = placedStatus(placement.split(" "), entriesOf(entries));
    expect(status.state).toBe(state);
    expect(status.clusters.map(({ name }) => name)).toEqual([...new Set(placement.split(" "))]);
    expect(status.conditions.find(({ type }) => type === "DeployFailed")?.status).toBe(
      state === "Failed" ? "True" : "False",
    );
  });

  test("of an empty placement is an error, and a success of an earlier revision is Pending", () => {
    expect(() => placedStatus([], [])).toThrow("empty");
    expect(
      placedStatus(["a"], [{ name: "a", state: "Succeeded", message: "", revision: "1", wanted: "2" }]).state,
    ).toBe("Pending");
  });

  test("ignores order and duplicates", () => {
    const name = fc.constantFrom("a", "b", "c", "d");
    const entry = fc.record({
      name,
      state: fc.constantFrom("Succeeded", "Pending", "Failed", "Odd"),
      message: fc.string(),
    });
    const muddled = <T>(items: T[]) => fc.shuffledSubarray([...items, ...items], { minLength: items.length * 2 });
    const cases = fc
      .tuple(fc.array(name, { minLength: 1 }), fc.uniqueArray(entry, { selector: (each) => each.name }))
      .chain(([placement, entries]) =>
        fc.tuple(fc.constant(placedStatus(placement, entries)), muddled(placement), muddled(entries)),
      );
    return fc.assert(
      fc.property(cases, ([plain, placement, entries]) => {
        expect(placedStatus(placement, entries)).toEqual(plain);
      }),
      { seed: 20_261_226, numRuns: 500 },
    );
  });
});

describe("stages", () => {
  const planned = (id: string, more?: Partial<ManifestPlan>) => manifestPlan(id, "safe", more);

  test("each has a run of its own, which what needs it joins", () => {
    const plan = planWith(
      planned("a"),
      planned("b", { earlier: ["a"] }),
      planned("queue", { needs: ["b"] }),
      planned("c", { earlier: ["a", "b"] }),
      planned("other"),
      planned("old", { state: "removed" }),
    );
    expect(wavesOf(plan, gate(plan, "safe", false).apply).map((wave) => wave.map(({ id }) => id))).toEqual([
      ["a", "other"],
      ["b", "queue"],
      ["c", "old"],
    ]);
  });

  test.for<Partial<ManifestPlan>>([{ state: "refused" }, { impact: "destructive" }])(
    "one that is %j holds the later ones",
    (first) => {
      expect(
        gate(planWith(planned("a", first), planned("b", { earlier: ["a"] }), planned("other")), "safe", false).apply,
      ).toEqual(["other"]);
    },
  );

  test("a relapse starts the soak again, and a failure ends the wait", async () => {
    let [time, state]: [number, Health["state"]] = [0, "Healthy"];
    const blocker = stageBlocker(
      async () => [{ cluster: "a", health: { state, summary: "why", conditions: [] } }],
      10,
      () => time,
    );
    const at = (now: number, then: Health["state"]) => (([time, state] = [now, then]), blocker());
    expect(await at(0, "Healthy")).toContain("soaks");
    expect(await at(9, "Progressing")).toContain("not healthy on a yet");
    expect(await at(12, "Healthy")).toContain("soaks");
    expect(await at(22, "Healthy")).toBeUndefined();
    await expect(at(23, "Unhealthy")).rejects.toThrow("stopped");
  });
});
