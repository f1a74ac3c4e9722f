/** A schedule's text, as a Kubernetes CronJob reads it. */
import { Cron } from "croner";

export interface Timing {
  /** For the CronJob. */
  text: string;
  /** Set for `@every`, which counts from the CronJob's creation and not from the calendar. */
  everyMs?: number;
  /** Both day fields count, and El Carro's operator would have read them otherwise. */
  steppedDays?: boolean;
}

export type Reading = Timing | { problem: string; fix: string };

const DESCRIPTORS = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

const FIELDS = [
  { name: "a minute", first: 0, last: 59 },
  { name: "an hour", first: 0, last: 23 },
  { name: "a day of the month", first: 1, last: 31 },
  { name: "a month", first: 1, last: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { name: "a day of the week", first: 0, last: 6, words: "sun mon tue wed thu fri sat".split(" ") },
];

const FIVE_FIELDS = 'Write minute, hour, day of the month, month and day of the week, as in "30 2 * * *".';
const ITEM = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/([1-9]\d*))?$/;

export function readCron(written: string): Reading {
  const text = written.trim();
  if (/^(CRON_)?TZ=/.test(text))
    return { problem: "A schedule cannot hold a time zone.", fix: "Set the time zone on its own." };
  if (text.startsWith("@every")) return readEvery(text);
  const parts = (DESCRIPTORS.get(text) ?? text).split(/\s+/);
  if (parts.length === 6 && /^0+$/.test(parts[0]!)) parts.shift();
  if (parts.length === 6) {
    return {
      problem: "With six fields the first is seconds, and a CronJob starts only on the minute.",
      fix: FIVE_FIELDS,
    };
  }
  if (parts.length !== 5)
    return { problem: `This has ${parts.length} field(s), and a schedule has five.`, fix: FIVE_FIELDS };

  const fields: string[] = [];
  for (const [index, field] of FIELDS.entries()) {
    const items = parts[index]!.split(",").map((item) => spellOut(item, field));
    if (items.includes(undefined)) {
      const problem = `"${parts[index]}" is not ${field.name}.`;
      return {
        problem,
        fix: `Use ${field.first} to ${field.last}${index === 4 ? ", where 0 is Sunday" : ""}, with "*", ",", "-" and "/".`,
      };
    }
    fields.push(items.includes("*") ? "*" : items.join(","));
  }
  const [, , day = "", , weekday = ""] = fields;
  const steppedDays = day !== "*" && weekday !== "*" && `${day} ${weekday}`.includes("*/");
  const timing = { text: fields.join(" "), ...(steppedDays && { steppedDays }) };
  if (nextRuns(timing, "UTC", new Date(0), 1).length > 0) return timing;
  return {
    problem: "This never fires, since none of its months has such a day.",
    fix: "Correct the day or the month.",
  };
}

/**
 * One item of a list, in the numbers that Kubernetes and croner read alike. Croner alone would let through `7`, `L`,
 * `W` and `#`, which Kubernetes refuses.
 */
function spellOut(item: string, { first, last, words = [] }: (typeof FIELDS)[number]): string | undefined {
  const match = ITEM.exec(item);
  if (!match) return undefined;
  const [, start, end, step] = match;
  const numberOf = (word: string) => (/^\d+$/.test(word) ? Number(word) : first + words.indexOf(word.toLowerCase()));
  const [from, to] = [start ? numberOf(start) : first, end ? numberOf(end) : start && !step ? numberOf(start) : last];
  if (from < first || to > last || from > to) return undefined;
  const stride = Number(step ?? 1);
  if (stride > to - from) return String(from);
  return `${start ? `${from}-${to}` : "*"}${stride > 1 ? `/${stride}` : ""}`;
}

function readEvery(text: string): Reading {
  const [, hours = 0, minutes = 0, seconds = 0] =
    /^@every (?:(\d{1,5})h)?(?:(\d{1,7})m)?(?:(\d{1,9})s)?$/.exec(text) ?? [];
  const total = Number(hours) * 60 + Number(minutes) + Number(seconds) / 60;
  if (total >= 1 && Number.isInteger(total)) return { text, everyMs: total * 60_000 };
  return { problem: "A CronJob repeats only after whole minutes.", fix: 'Write it as "@every 90m" or "@every 6h".' };
}

export function nextRuns({ text, everyMs }: Timing, timezone: string, after: Date, count: number): Date[] {
  if (everyMs) return Array.from({ length: count }, (_, index) => new Date(after.getTime() + (index + 1) * everyMs));
  return new Cron(text, { timezone }).nextRuns(count, after);
}

/** Kubernetes takes only a name from the time zone database, in its exact case. */
export function isTimeZone(name: string): boolean {
  try {
    const known = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone;
    return /^[A-Z]/.test(name) && (known === name || known.toLowerCase() !== name.toLowerCase());
  } catch {
    return false;
  }
}
