/** A plan, for a comment on a pull request. Whatever comes from manifests or clusters is inside a code block. */
import { stripVTControlCharacters } from "node:util";
import { hasWork, type Plan } from "../plan/plan.ts";
import { plain } from "./output.ts";
import { sectionsOf, summaryOf } from "./plan-text.ts";

/** GitHub refuses a comment of more than 65,536 characters. */
const MOST_CHARACTERS = 60_000;
const MOST_IN_SECTION = 8_000;

export function planMarkdown(plan: Plan): string {
  const sum = (isCounted: (manifest: Plan["manifests"][number]) => boolean) => plan.manifests.filter(isCounted).length;
  const alarms = [
    [sum(({ state }) => state === "refused"), "refused"],
    [sum((manifest) => hasWork(manifest) && manifest.impact === "destructive"), "destructive"],
    [sum((manifest) => hasWork(manifest) && manifest.impact === "disruptive"), "disruptive"],
  ] as const;
  const warning = alarms.flatMap(([number, word]) => (number > 0 ? `${number} ${word}` : [])).join(", ");
  // What needs a reviewer's eye comes first, and so is the last to be left out.
  const rank = ({ state, impact }: Plan["manifests"][number]) =>
    state === "refused" ? 0 : { destructive: 1, disruptive: 2, safe: 3 }[impact];
  const sections = sectionsOf({ ...plan, manifests: plan.manifests.toSorted((a, b) => rank(a) - rank(b)) }).map(
    (text) => codeBlock(stripVTControlCharacters(text)),
  );

  let length = 0;
  const shown = sections.filter((section) => (length += section.length + 2) <= MOST_CHARACTERS);
  const heading = stripVTControlCharacters(summaryOf(plan)).replaceAll(/[^\w ():,.-]|_/g, "\\$&");
  return [
    `### ${heading}`,
    ...(warning ? [`> [!WARNING]\n> ${warning}.`] : []),
    ...shown,
    ...(shown.length < sections.length
      ? [`${sections.length - shown.length} more did not fit. \`holdfast plan\` shows them all.`]
      : []),
  ].join("\n\n");
}

export function failureMarkdown(message: string): string {
  return `### There is no plan\n\n${codeBlock(plain(message))}`;
}

function codeBlock(whole: string): string {
  const text = whole.length > MOST_IN_SECTION ? `${whole.slice(0, MOST_IN_SECTION)}\n… and more` : whole;
  const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}text\n${text}\n${fence}`;
}
