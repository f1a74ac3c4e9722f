import * as fc from "fast-check";
import { expect, test } from "vitest";
import { planText } from "../../automation/cli/plan-text.ts";
import { differenceOf } from "../../automation/plan/difference.ts";
import { change, manifestPlan, planWith } from "../support/plans.ts";

const shown = (from: unknown, to: unknown) => differenceOf(from, to).map(({ sign, text }) => sign + text);

test("a line that the text has elsewhere is shown where it is added", () => {
  const config = (admin: string) => `location / {\nallow all;\n}\nlocation /admin {\n${admin}deny all;\n}\n`;
  expect(shown(config(""), config("allow all;\n"))).toEqual([
    " }",
    " location /admin {",
    "+allow all;",
    " deny all;",
    " }",
  ]);
});

test("order, indentation, blank lines and the last line break are changes", () => {
  expect(shown("a\nb\n", "b\na\n")).toEqual(expect.arrayContaining([expect.stringMatching(/^\+/)]));
  expect(shown("a:\n  b: 1\n", "a:\nb: 1\n")).toEqual([" a:", "-  b: 1", "+b: 1"]);
  expect(shown("a\nb\n", "a\n\nb\n")).toEqual([" a", "+", " b"]);
  expect(shown("a\nb\n", "a\nb")).toEqual([" a", "-b", "+b", "… No newline at end of file"]);
});

test("new padding in a config file is mentioned once", () => {
  expect(shown("a = 1\nb = 2\n", "a    = 1\nb    = 2\nlong = 3\n")).toEqual([
    " a = 1",
    " b = 2",
    "+long = 3",
    "…Other lines differ only in the spaces before their =.",
  ]);
});

test("JSON in a string is shown field by field", () => {
  const [from, to] = [7, 2].map((count) => JSON.stringify({ a: 1, b: 2, c: 3, d: 4, keep: { count } }));
  expect(shown(from, to).filter((line) => /^[-+]/.test(line))).toEqual(['-    "count": 7', '+    "count": 2']);
});

test("any two texts that differ show a line that goes or comes", () => {
  const texts = fc
    .array(fc.constantFrom("a", "b", " ", "=", "\n", "\r", "{}", "1"), { maxLength: 12 })
    .map((parts) => parts.join(""));
  const property = fc.property(texts, texts, (from, to) => {
    expect(shown(from, to).some((line) => /^[-+]/.test(line))).toBe(from !== to);
  });
  fc.assert(property, { seed: 1, numRuns: 3_000 });
});

test("a plan cuts off no long line, and says what is at stake", () => {
  const fields = [{ path: "data.a", from: `${"x".repeat(300)}deny`, to: `${"x".repeat(300)}allow`, drift: false }];
  const changes = [change("update", "destructive", { fields, stake: "would discard 45 of 50 messages" })];
  expect(planText(planWith(manifestPlan("a", "destructive", { changes })))).toMatch(
    /would discard 45 of 50.*xdeny.*xallow/s,
  );
});
