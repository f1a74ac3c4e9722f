import type { V1PodDisruptionBudgetSpec, V1PodSpec } from "@kubernetes/client-node";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { strategicMerge } from "../../components/kubernetes/schema/merge.ts";

const POD = "core.v1.PodSpec";
const podOf = (names: string): V1PodSpec => ({ containers: [...names].map((name) => ({ name })) });

test("keyed lists merge by item, maps by key, and other lists are replaced", () => {
  const base: V1PodSpec = {
    nodeSelector: { disk: "ssd" },
    tolerations: [{ key: "a" }],
    containers: [{ name: "app", image: "app:1", args: ["x"], ports: [{ containerPort: 80, name: "http" }] }],
  };
  const merged = strategicMerge(POD, base, {
    nodeSelector: { zone: "b" },
    tolerations: [{ key: "b" }],
    containers: [{ name: "app", image: null, args: [], ports: [{ containerPort: 80, hostPort: 8080 }] }],
  });
  expect(merged).toStrictEqual({
    nodeSelector: { disk: "ssd", zone: "b" },
    tolerations: [{ key: "b" }],
    containers: [
      { name: "app", image: "app:1", args: [], ports: [{ containerPort: 80, name: "http", hostPort: 8080 }] },
    ],
  });
});

test.each([
  ["a", "x", "xa"],
  ["abc", "", "abc"],
  ["abc", "b", "abc"],
  ["abc", "bx", "abxc"],
  ["abc", "xb", "xabc"],
  ["abc", "ca", "bca"],
])("%j patched with %j is ordered %j", (base, patch, merged) => {
  expect(strategicMerge(POD, podOf(base), podOf(patch))).toEqual(podOf(merged));
});

test("sets of scalars unite, and a field with the replace strategy is replaced", () => {
  expect(strategicMerge("meta.v1.ObjectMeta", { finalizers: ["a", "b"] }, { finalizers: ["b", "c"] })).toEqual({
    finalizers: ["a", "b", "c"],
  });
  const budget: V1PodDisruptionBudgetSpec = { selector: { matchLabels: { a: "1" } } };
  const patch = { selector: { matchLabels: { b: "2" } } };
  expect(strategicMerge("policy.v1.PodDisruptionBudgetSpec", budget, patch)).toEqual(patch);
});

test("an item without its merge key is an error", () => {
  expect(() => strategicMerge(POD, podOf("a"), { containers: [{ image: "x" }] })).toThrow('needs its "name"');
});

test("a merge loses no item, keeps the patch's order, changes no argument and can be repeated", async () => {
  const container = fc.record({ name: fc.constantFrom(..."abcdef"), image: fc.constantFrom("1", "2") });
  const pod = fc.record({ containers: fc.uniqueArray(container, { selector: ({ name }) => name }) });
  const namesOf = ({ containers }: V1PodSpec) => containers.map(({ name }) => name);
  const property = fc.property(pod, pod, (base, patch) => {
    const before = structuredClone({ base, patch });
    const merged = strategicMerge(POD, base, patch);
    expect(namesOf(merged).sort()).toEqual([...new Set([...namesOf(base), ...namesOf(patch)])].sort());
    expect(merged.containers.filter(({ name }) => namesOf(patch).includes(name))).toEqual(patch.containers);
    expect(strategicMerge(POD, merged, patch)).toEqual(merged);
    for (const item of merged.containers) Object.assign(item, { image: "changed" });
    expect({ base, patch }).toEqual(before);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
