import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  canonicalQuantity,
  compareQuantities,
  isQuantity,
  quantityValue,
} from "../../components/kubernetes/schema/quantity.ts";

test.each([
  ["2000m", "2"],
  [0.5, "500m"],
  [1000, "1k"],
  [1e-7, "100e-9"],
  ["1024Mi", "1Gi"],
  ["1.5Gi", "1536Mi"],
  ["0.1Gi", "107374182400m"],
  ["0.5Ki", "512"],
  ["1000Mi", "1000Mi"],
  ["0Gi", "0"],
  ["12e2", "1200"],
  ["12e4", "120e3"],
  ["1.23", "1230m"],
  ["1.234", "1.234"],
  ["0.0000000001", "1n"],
  ["-1500m", "-1500m"],
  ["16Ei", "9223372036854775807"],
])("%j is %j to the API server", (written, canonical) => {
  expect(canonicalQuantity(written)).toBe(canonical);
});

test.each(["", "Gi", ".", "10GB", "10gi", "1 Gi", "1K", "1e", "1.2.3", "1e999999999", Number.NaN])(
  "%j is refused",
  (text) => {
    expect(isQuantity(text)).toBe(false);
    expect(() => canonicalQuantity(text)).toThrow("is not a Kubernetes quantity");
  },
);

test("values round away from zero, while comparisons are exact", () => {
  expect(["1Gi", "100m", "-1.5", "1E"].map(quantityValue)).toEqual([2n ** 30n, 1n, -2n, 10n ** 18n]);
  expect(compareQuantities("1G", "1Gi")).toBe(-1);
  expect(compareQuantities("200m", 0.1)).toBe(1);
  expect(compareQuantities("1Gi", 2 ** 30)).toBe(0);
});

test("the canonical form keeps the value, and is its own canonical form", async () => {
  const quantity = fc.stringMatching(/^-?\d{1,7}(\.\d{1,4})?([numkMGTPE]|[KMGTPE]i|e-?\d)?$/);
  const property = fc.property(quantity, (written) => {
    const canonical = canonicalQuantity(written);
    expect(compareQuantities(written, canonical)).toBe(0);
    expect(canonicalQuantity(canonical)).toBe(canonical);
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});
