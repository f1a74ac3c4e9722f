/** Zod's issues, worded for people. They name the type of a wrong value and never the value, which may be a secret. */
import type { z } from "zod";
import { type FieldPath, type Finding, formatPath, refusal } from "../core/findings.ts";
import { formatCount, LIMITS } from "./limits.ts";
import { nearest } from "./nearest.ts";

type Issue = z.core.$ZodIssue;

export const NO_SUCH_FIELD = "There is no such field.";
export const NO_SUCH_VALUE = "This is not an allowed value.";

const MAX_LISTED = 12;
const TYPE_NAMES: Record<string, string> = {
  array: "a list",
  boolean: "true or false",
  int: "a whole number",
  number: "a number",
  object: "a map",
  record: "a map",
  string: "a string",
};

/**
 * Parses a value, or says all that is wrong with it. A schema's own message is kept: its fix is `params.fix` (see
 * `explained`), or else whatever follows its first sentence.
 */
export function checkValue<T>(schema: z.ZodType<T>, value: unknown): { value: T } | { findings: Finding[] } {
  let result: z.ZodSafeParseResult<T>;
  try {
    // An empty message marks the issues that the schema left for this module to word.
    result = schema.safeParse(value, { reportInput: true, error: () => "" });
  } catch (error) {
    // Zod spreads issues into a call, which overflows the stack at about 100,000 of them.
    if (!(error instanceof RangeError && error.message.includes("call stack"))) throw error;
    return { findings: [refusal([], "There are too many problems to list.", "Check the types in its longest lists.")] };
  }
  if (result.success) return { value: result.data };

  const { issues } = result.error;
  const findings = findingsOf(issues.slice(0, LIMITS.problemsPerManifest + 1), []);
  if (findings.length <= LIMITS.problemsPerManifest && issues.length <= LIMITS.problemsPerManifest) return { findings };
  const more = refusal([], "There are more problems than are listed.", "Fix those and run again.");
  return { findings: [...findings.slice(0, LIMITS.problemsPerManifest), more] };
}

function findingsOf(issues: readonly Issue[], parent: FieldPath): Finding[] {
  const fieldOf = (issue: Issue) => [...parent, ...(issue.path as FieldPath)];
  // A required field that is only misspelt is one mistake, not two.
  const misspelt = new Set(
    issues.flatMap((issue) =>
      unknownKeys(issue).flatMap(({ meant }) => (meant ? formatPath([...fieldOf(issue), meant]) : [])),
    ),
  );
  return issues
    .filter((issue) => issue.input !== undefined || !misspelt.has(formatPath(fieldOf(issue))))
    .flatMap((issue) => explain(issue, fieldOf(issue)));
}

function unknownKeys(issue: Issue): { key: string; meant?: string; allowed: string[]; known?: string }[] {
  if (issue.code !== "unrecognized_keys") return [];
  const { allowed = [], fixFor } =
    (issue as { params?: { allowed?: string[]; fixFor?(key: string): string } }).params ?? {};
  return issue.keys
    .slice(0, LIMITS.problemsPerManifest + 1)
    .map((key) => ({ key, meant: nearest(key, allowed), allowed, known: fixFor?.(key) }));
}

function explain(issue: Issue, field: FieldPath): Finding | Finding[] {
  if (issue.message) {
    const fix: unknown = issue.code === "custom" && issue.params?.fix;
    if (typeof fix === "string") return refusal(field, issue.message, fix);
    const [message = "", ...rest] = issue.message.replace(/(?<![.?])$/, ".").split(/(?<=\.) (?=[A-Z])/);
    return refusal(field, message, rest.join(" ") || "Correct the value.");
  }
  switch (issue.code) {
    case "unrecognized_keys":
      return unknownKeys(issue).map(({ key, meant, allowed, known }) => {
        const listed = allowed.length > 0 && allowed.length <= MAX_LISTED;
        const fix = `Remove it, or check its indentation.${listed ? ` The fields here are ${allowed.join(", ")}.` : ""}`;
        return refusal([...field, key], NO_SUCH_FIELD, known ?? (meant ? `Did you mean "${meant}"?` : fix));
      });
    case "invalid_type":
      return wrongType(field, [issue.expected], issue.input);
    case "invalid_value":
      return wrongChoice(field, issue.values, issue.input);
    case "invalid_union":
      return explainUnion(issue, field);
    case "invalid_key":
    case "invalid_element":
      return findingsOf(issue.issues, field);
    case "too_small":
      return outOfRange(field, issue.origin, issue.inclusive === false ? "more than" : "at least", issue.minimum);
    case "too_big":
      return outOfRange(field, issue.origin, issue.inclusive === false ? "less than" : "at most", issue.maximum);
    case "invalid_format":
      return refusal(
        field,
        "This has the wrong form.",
        `It must match ${issue.pattern ?? `the ${issue.format} format`}.`,
      );
    case "not_multiple_of":
      return refusal(field, `This is not a multiple of ${issue.divisor}.`, "Round it to one.");
    case "custom":
      return refusal(field, "This value is not allowed.", "Correct the value.");
  }
}

function explainUnion(issue: z.core.$ZodIssueInvalidUnion, field: FieldPath): Finding | Finding[] {
  const expected: string[] = [];
  const ofTheRightType: Issue[][] = [];
  for (const branch of issue.errors) {
    const [first] = branch;
    if (first?.code === "invalid_type" && first.path.length === 0) expected.push(first.expected);
    else ofTheRightType.push(branch);
  }
  const [closest] = ofTheRightType.sort((a, b) => a.length - b.length);
  if (closest) return findingsOf(closest, field);
  if (expected.length > 0) return wrongType(field, expected, issue.input);
  const options = "options" in issue && issue.options;
  return options
    ? wrongChoice(field, options, null)
    : refusal(field, "This fits none of the allowed forms.", "Correct the value.");
}

function wrongType(field: FieldPath, expected: string[], input: unknown): Finding {
  const wanted = [...new Set(expected.map((type) => TYPE_NAMES[type] ?? type))].join(" or ");
  if (input === undefined) return refusal(field, "This field is required.", `Add it, as ${wanted}.`);
  if (input === null) return refusal(field, `This is empty, but must be ${wanted}.`, "Fill it in or remove it.");

  const type = Array.isArray(input) ? "array" : typeof input;
  const message = `This must be ${wanted}, not ${type === "boolean" ? "a boolean" : (TYPE_NAMES[type] ?? type)}.`;
  if (expected.includes("int") && type === "number") return refusal(field, `This must be ${wanted}.`, "Round it.");
  if (expected.includes("string") && type === "number") return refusal(field, message, "Put it in quotes.");
  if (expected.includes("string") && type === "boolean") {
    return refusal(field, message, "Put it in quotes: without them, YAML also reads yes, no, on and off as booleans.");
  }
  if (typeof input === "string" && expected.includes(typeWithoutQuotes(input))) {
    return refusal(field, message, "Remove the quotes.");
  }
  return refusal(field, message, expected.includes("array") ? 'Start each item with "- ".' : `Write ${wanted}.`);
}

function typeWithoutQuotes(text: string): string {
  if (/^-?\d+(\.\d+)?$/.test(text)) return "number";
  return /^(true|false)$/i.test(text) ? "boolean" : "string";
}

function wrongChoice(field: FieldPath, values: readonly unknown[], input: unknown): Finding {
  const choices = values.filter((value) => value !== "").map(String);
  const useOne = choices.length === 1 ? `Use ${choices[0]}.` : `Use one of ${choices.join(", ")}.`;
  if (input === undefined) return refusal(field, "This field is required.", useOne);
  if (typeof input !== "string" && values.includes(String(input))) return wrongType(field, ["string"], input);
  const meant = typeof input === "string" && choices.length > 1 && nearest(input, choices);
  return refusal(field, NO_SUCH_VALUE, meant ? `Did you mean "${meant}"? ${useOne}` : useOne);
}

function outOfRange(field: FieldPath, origin: string, bound: string, limit: number | bigint): Finding {
  const unit = { string: " character", array: " item" }[origin];
  const amount = unit ? `${formatCount(Number(limit))}${unit}${limit === 1 ? "" : "s"}` : limit;
  const tooLow = bound === "at least" || bound === "more than";
  const fault = unit ? (tooLow ? "short" : "long") : tooLow ? "small" : "large";
  return refusal(field, `This is too ${fault}.`, `Use ${bound} ${amount}.`);
}
