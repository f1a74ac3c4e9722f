/** How a changed value is shown, in the terminal and on the dashboard alike. Pure. */
import { structuredPatch } from "diff";
import { attempt } from "es-toolkit/util";

export interface Line {
  /** `…` stands between two places, or says something about the whole. */
  sign: "-" | "+" | " " | "…";
  text: string;
}

const CONTEXT = 2;
/** Beyond this many edits the search takes too long, and the two values are shown whole. */
const MOST_EDITS = 2_000;

/** Every line that differs, in its place. */
export function differenceOf(from: unknown, to: unknown): Line[] {
  const isFile = [from, to].some((value) => typeof value === "string" && value.includes("\n"));
  const [old, wanted] = [textOf(from, isFile), textOf(to, isFile)];
  // Config files are padded to their longest key, so one new key would otherwise change every line.
  const [oldBare, wantedBare] = [old, wanted].map((text) => text.replaceAll(/(?<=\S) +=/g, " =")) as [string, string];
  const [exact, bare] = [linesBetween(old, wanted), linesBetween(oldBare, wantedBare)];
  const count = (lines: Line[]) => lines.filter(({ sign }) => sign === "+").length;
  if (bare.length === 0 || count(bare) === count(exact)) return exact;
  return [...bare, { sign: "…", text: "Other lines differ only in the spaces before their =." }];
}

/** Text that holds JSON is laid out, if that hides nothing of it. */
function textOf(value: unknown, isFile: boolean): string {
  if (typeof value !== "string") return JSON.stringify(value, undefined, 2) ?? "";
  if (isFile) return value;
  const [, parsed] = attempt((): unknown => JSON.parse(value));
  const isJson = typeof parsed === "object" && parsed !== null && JSON.stringify(parsed) === value;
  return JSON.stringify(isJson ? parsed : value, undefined, 2);
}

function linesBetween(old: string, wanted: string): Line[] {
  const isOpen = (text: string) => !text.endsWith("\n");
  const [a, b] = [old, wanted].map((text) => (text && isOpen(old) && isOpen(wanted) ? `${text}\n` : text)) as [
    string,
    string,
  ];
  const patch = structuredPatch("", "", a, b, "", "", { context: CONTEXT, maxEditLength: MOST_EDITS });
  const whole = (sign: Line["sign"], text: string) => text.split("\n").map((line) => ({ sign, text: line }));
  if (!patch) return [...whole("-", old), ...whole("+", wanted)];
  return patch.hunks.flatMap(({ lines }, index): Line[] => [
    ...(index > 0 ? [{ sign: "…" as const, text: "" }] : []),
    ...lines.map((line): Line => ({ sign: line[0] === "\\" ? "…" : (line[0] as Line["sign"]), text: line.slice(1) })),
  ]);
}
