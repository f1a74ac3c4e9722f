/** A choice of clusters: a list of names, or a label selector as Kubernetes writes them. Pure. */
import { uniq } from "es-toolkit/array";

export type Clusters = Record<string, { labels?: Record<string, string> }>;

interface Requirement {
  key: string;
  /** Left out, any value will do. */
  values?: string[];
  negated: boolean;
}

export type Choice = { names: string[] } | { requirements: Requirement[] };

const NAME = /^[\w.-]+$/;
const REQUIREMENT = /^(!?)([\w./-]+)(?: ?(==?|!=) ?([\w.-]*)| (in|notin) ?\(([\w., -]+)\))?$/;
const MOST_CHARACTERS = 2_000;

export const CHOICE_FORM =
  'cluster names such as "eu-1, eu-2", or a label selector such as "region=eu, tier in (gold)"';

/** Bare words alone are names. Beside another requirement, one asks that a label exists. */
export function readChoice(text: string): Choice | undefined {
  if (text.length > MOST_CHARACTERS) return undefined;
  const terms = text.split(/,(?![^()]*\))/).map((term) => term.trim().replaceAll(/\s+/g, " "));
  if (terms.every((term) => NAME.test(term))) return { names: uniq(terms) };
  const requirements: Requirement[] = [];
  for (const term of terms) {
    const [, not, key, operator, value, membership, list] = REQUIREMENT.exec(term) ?? [];
    if (!key || (not && (operator ?? membership))) return undefined;
    const values = operator ? [value!] : list?.split(",").map((each) => each.trim());
    requirements.push({ key, values, negated: !!not || operator === "!=" || membership === "notin" });
  }
  return { requirements };
}

/** Names come back whether or not such clusters exist. */
export function chosenBy(choice: Choice, clusters: Clusters): string[] {
  if ("names" in choice) return choice.names;
  const meets = (labels: Record<string, string>, { key, values, negated }: Requirement) =>
    negated !== (Object.hasOwn(labels, key) && (values?.includes(labels[key]!) ?? true));
  return Object.keys(clusters).filter((name) =>
    choice.requirements.every((each) => meets(clusters[name]!.labels ?? {}, each)),
  );
}
