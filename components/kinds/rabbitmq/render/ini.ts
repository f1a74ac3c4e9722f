/**
 * The INI dialect through which the operator passes `additionalConfig`. It is not RabbitMQ's own syntax, so reading
 * also reports where the two part ways. Reading never throws, and no report holds a value.
 */

export interface IniEntry {
  key: string;
  value: string;
  /** Each with its `#` or `;`. */
  comments?: string[];
}

export type IniFault =
  | "no-separator"
  | "bad-key"
  | "section"
  | "colon-in-key"
  | "truncated"
  | "raw-quotes"
  | "bad-continuation"
  | "unquoted";

export interface IniProblem {
  fault: IniFault;
  /** Counted from 1. */
  line: number;
  key?: string;
}

interface ReadValue {
  value: string;
  comment?: string;
  fault?: IniFault;
}

function readValue(text: string, afterSpace: boolean): ReadValue {
  if (/^(`|""")/.test(text)) return { value: text, fault: "raw-quotes" };
  const marker = text.search(/[#;]/);
  const value = marker < 0 ? text : text.slice(0, marker).trimEnd();
  const comment = marker < 0 ? undefined : text.slice(marker);
  if (comment !== undefined) {
    // Only a marker that stands apart from the value, outside its quotes, was surely meant as a comment.
    const standsApart = marker === 0 ? afterSpace && /^.(\s|$)/.test(comment) : value.length < marker;
    if (!standsApart || /^("[^"]*|'[^']*)$/.test(value)) return { value, comment, fault: "truncated" };
  }
  if (/^("[^"]*"|'[^']*')$/.test(value)) return { value: value.slice(1, -1), comment, fault: "unquoted" };
  return { value, comment };
}

/** Joins the lines of a value that ends in a backslash, taking them from `rest`. */
function readContinued(text: string, rest: Iterator<[number, string]>): ReadValue {
  let value = text;
  let isDoubtful = false;
  while (value.endsWith("\\")) {
    const next = rest.next();
    const more = next.done ? "" : next.value[1].trim();
    isDoubtful ||= more === "" || /^[\w.-]+\s+=\s/.test(more);
    value = value.slice(0, -1) + more;
    if (more === "") break;
  }
  if (isDoubtful) return { value, fault: "bad-continuation" };
  return /[#;]/.test(value) ? { value, fault: "truncated" } : { value };
}

export function parseIni(text: string): { entries: IniEntry[]; problems: IniProblem[] } {
  const entries: IniEntry[] = [];
  const problems: IniProblem[] = [];
  let comments: string[] = [];
  const lines = text.split("\n").entries();
  for (const [index, untrimmed] of lines) {
    const content = untrimmed.trim();
    const line = index + 1;
    const separator = content.search(/[=:]/);
    const key = content.slice(0, separator).trimEnd();
    if (content === "") continue;
    if (/^[#;]/.test(content)) comments.push(content);
    else if (content.startsWith("[")) problems.push({ fault: "section", line });
    else if (separator < 0) problems.push({ fault: "no-separator", line });
    else if (!/^[^\s"`]+$/.test(key) || key === "-") problems.push({ fault: "bad-key", line });
    else {
      const after = content.slice(separator + 1);
      const raw = after.trimStart();
      const read = raw.endsWith("\\") ? readContinued(raw, lines) : readValue(raw, raw !== after);
      const fault = content[separator] === ":" && /^\S+\s+=/.test(after) ? "colon-in-key" : read.fault;
      if (fault) problems.push({ fault, line, key });
      entries.push({ key, value: read.value, comments: read.comment ? [...comments, read.comment] : comments });
      comments = [];
    }
  }
  return { entries, problems };
}

/** A repeated key keeps its first position and takes its last value. */
export function writeIni(entries: IniEntry[]): string {
  const unique = [...new Map(entries.map((entry) => [entry.key, entry])).values()];
  const width = unique.reduce((longest, { key }) => Math.max(longest, key.length), 0);
  return unique
    .flatMap(({ key, value, comments = [] }) => [
      ...comments.map((comment) => `${comment[0]} ${comment.slice(1).trim()}\n`),
      `${key.padEnd(width)} = ${value === value.trim() ? value : `"${value}"`}\n`,
    ])
    .join("");
}
