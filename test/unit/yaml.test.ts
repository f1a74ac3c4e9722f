import { expect, test } from "vitest";
import { formatProblem } from "../../components/manifests/problems.ts";
import { parseYaml } from "../../components/manifests/yaml/index.ts";

const valuesOf = (text: string) => parseYaml(text, "f.yaml").documents.map(({ value }) => value);
const problemsOf = (text: string) => parseYaml(text, "f.yaml").problems.map(formatProblem);

test.each<[string, unknown]>([
  ["on", true],
  ["N", false],
  ["~", null],
  ["0644", 420],
  ["0o644", 420],
  ["08", 8],
  ["-0x1F", -31],
  ["1_000", 1000],
  ["1e3", 1000],
  [".5", 0.5],
  ["!!str 1", "1"],
  ...["yEs", ".", "e5", "1:30", "2001-01-01", "1234e567", "1.2.3", "<<"].map((text): [string, string] => [text, text]),
])("%s means %j, as it does to kubectl", (text, value) => {
  expect(valuesOf(`a: ${text}`)).toEqual([{ a: value }]);
});

test("YAML 1.2 is an option, and a directive does not change the dialect", () => {
  expect(parseYaml("[on, 0644]", "f.yaml", { dialect: "1.2" }).documents[0]?.value).toEqual(["on", 644]);
  expect(valuesOf("%YAML 1.2\n---\n[on]")).toEqual([[true]]);
  expect(valuesOf("%YAML 1.1\n---\n[2001-01-01]")).toEqual([["2001-01-01"]]);
});

test("empty documents are passed over, and CRLF does not reach values", () => {
  expect(valuesOf("# only a comment\r\n---\r\n---\r\na: |\r\n  x\r\n  y\r\n---\r\n")).toEqual([{ a: "x\ny\n" }]);
  expect(parseYaml("", "f.yaml")).toEqual({ documents: [], problems: [] });
});

test("aliases and merge keys give copies, located where their text is", () => {
  const [document] = parseYaml("a: &a\n  p: 1\n  q: 1\nb:\n  <<: [*a]\n  q: 2\nc: *a\n", "f.yaml").documents;
  const value = document?.value as Record<string, unknown>;
  expect(value).toEqual({ a: { p: 1, q: 1 }, b: { p: 1, q: 2 }, c: { p: 1, q: 1 } });
  expect(value.c).not.toBe(value.a);
  expect(document?.source.locate(["b", "p"])).toEqual({ line: 2, column: 3 });
  expect(document?.source.locate(["b", "q"])).toEqual({ line: 6, column: 3 });
  expect(document?.source.locate(["b", "absent", 0])).toEqual({ line: 4, column: 1 });
});

test.each([
  ["a: 1\na: hunter2", "f.yaml:2:1: error: a: This key appears twice, with different values."],
  ["a: {b: [1]}\na: {b: [hunter2]}", "appears twice"],
  ['a: "hunter2\nb: "c"\n', "f.yaml:1:"],
  ["a:\n\tb: hunter2", "A tab is used"],
  ["a: hunter2\rb: 1\r", "carriage return alone"],
  ["a:\u00a0hunter2\nb: 1", "no-break space"],
  ["```yaml\na: hunter2", "code fence"],
  ["a: hunter2: b\r\n", 'an unquoted value holds ": "'],
  ['a: "hunter2', "A closing quote"],
  ['a: "\\hunter2"', "A backslash"],
  ["a: hunter2: b", 'an unquoted value holds ": "'],
  ["a: *hunter2", "is an alias"],
  ["a: !hunter2", "YAML tag"],
  ["a: @hunter2", "YAML reserves"],
  ["a: |hunter2", "not valid YAML"],
  ["] hunter2", "not valid YAML"],
  ["a: {{ hunter2 }}", "template"],
  ["a: &a [*a]", "inside the value that it refers to"],
  ["<<: hunter2", "must be a map"],
  ["a: &a {k: 1}\nb: {k: 2, <<: *a}", "kubectl lets it win"],
  ["a: .inf", "no infinity"],
])("%j is refused with its cause and without its text", (text, cause) => {
  expect(problemsOf(text)).toEqual([expect.stringContaining(cause)]);
  expect(problemsOf(text).join()).not.toContain("hunter2");
});

test("a bad document does not hide the next", () => {
  expect(problemsOf("a: !x\n---\nb: 1\nb: 2\n")).toEqual([
    expect.stringContaining(":1:4:"),
    expect.stringContaining(":4:1:"),
  ]);
});

const levels = (count: number, line: (level: number) => string) =>
  ["a0: &a0 [x]", ...Array.from({ length: count }, (_, level) => `a${level + 1}: &a${level + 1} ${line(level)}`)].join(
    "\n",
  );

test.each([
  ["nesting", "[".repeat(100_000), "100 levels"],
  ["nesting by one level", "[".repeat(101) + "]".repeat(101), "100 levels"],
  ["nesting through aliases", levels(200, (level) => `[*a${level}]`), "100 levels"],
  ["aliased values", levels(40, (level) => `[*a${level}, *a${level}, *a${level}]`), "250,000 values"],
  ["aliased text", `a: &a ${"x".repeat(2 ** 20)}\nb: [${"*a,".repeat(9)}]`, "8 MiB of text"],
  ["tokens", `[${"1,".repeat(500_000)}]`, "1,000,000 YAML tokens"],
  ["documents", "---\n".repeat(10_001), "10,000 documents"],
])("the limit on %s holds", (_name, text, limit) => {
  expect(problemsOf(text)).toEqual([expect.stringContaining(limit)]);
});

test("nesting up to the limit is read", () => {
  expect(valuesOf(`${"[".repeat(100)}1${"]".repeat(100)}`)).toHaveLength(1);
});

test.each([
  ["a: {b: [1]}\nc: 2\na: {b: [1]}", { a: { b: [1] }, c: 2 }],
  [
    "a:\n  b: 'it''s\none'\n  c: \"x \\\"\n\ny\"\nd: |\n  \"open\n",
    { a: { b: "it's one", c: 'x "\ny' }, d: '"open\n' },
  ],
])("%j is read as kubectl reads it", (text, value) => {
  expect(parseYaml(text, "f.yaml").documents.map((each) => each.value)).toEqual([value]);
});
