/**
 * Kubernetes never starts a run whose time the clocks skip, and starts one twice whose time they repeat. This finds
 * the schedules that it concerns. Pure.
 */
import { uniq } from "es-toolkit/array";
import { memoize } from "es-toolkit/function";
import { range } from "es-toolkit/math";
import { HOUR_MS, offsetMs } from "./clock.ts";
import type { Timing } from "./cron.ts";
import { CRON_JOB_NAME_LENGTH, shorten } from "./names.ts";
import type { Schedule } from "./schedule.ts";

/** Fixed, so that what is rendered does not depend on today's date. The rules repeat. */
const [FROM, TO] = [Date.UTC(2026, 0), Date.UTC(2037, 0)];
const [STRIDE_MS, MINUTE_MS] = [14 * 24 * HOUR_MS, 60_000];

/** The wall-clock times that one change of the clocks skips or repeats, as UTC dates. */
interface Change {
  skips: boolean;
  start: Date;
  end: Date;
}

const changesIn = memoize((timeZone: string): Change[] =>
  range(FROM, /^(Etc\/)?UTC$/.test(timeZone) ? FROM : TO, STRIDE_MS).flatMap((from) => {
    let [early, late] = [from, from + STRIDE_MS];
    const [before, after] = [offsetMs(early, timeZone), offsetMs(late, timeZone)];
    if (before === after) return [];
    while (late - early > MINUTE_MS) {
      const middle = early + Math.floor((late - early) / 2 / MINUTE_MS) * MINUTE_MS;
      if (offsetMs(middle, timeZone) === before) early = middle;
      else late = middle;
    }
    const [start, end] = [Math.min(before, after), Math.max(before, after)].map((offset) => new Date(late + offset));
    return { skips: after > before, start: start!, end: end! };
  }),
);

/** `field` is spelt as `readCron` leaves it. */
function includes(field: string, value: number, first: number): boolean {
  return field.split(",").some((item) => {
    const [span = "", step = "1"] = item.split("/");
    const [from = first, to = span === "*" ? Infinity : from] = span === "*" ? [] : span.split("-").map(Number);
    return value >= from && value <= to && (value - from) % Number(step) === 0;
  });
}

export interface SummerTime {
  /** An hour later on the days that the clocks may go forward. The runner knows whether they did. */
  catchUp?: Timing;
  repeats: boolean;
}

/** Nothing if no change of the clocks can cost a run, or add one. */
export function summerTimeOf({ text, everyMs }: Timing, timeZone: string): SummerTime | undefined {
  const [minutes = "", hours = "", day = "", months = "", weekday = ""] = text.split(" ");
  if (everyMs || hours === "*") return undefined;
  const changes = changesIn(timeZone).filter(
    ({ start, end }) =>
      includes(months, start.getUTCMonth() + 1, 1) &&
      range(Number(start), Number(end), HOUR_MS).some((at) => includes(hours, new Date(at).getUTCHours(), 0)),
  );
  const hourAfter = ({ end }: Change) => Math.ceil(Number(end) / HOUR_MS) % 24;
  // A run in the hour after stands in for the one that was skipped.
  const skipped = changes.filter((change) => change.skips && !includes(hours, hourAfter(change), 0));
  const repeats = changes.some(({ skips }) => !skips);
  if (skipped.length === 0) return repeats ? { repeats } : undefined;

  const listOf = (read: (change: Change) => number) =>
    uniq(skipped.map(read))
      .toSorted((a, b) => a - b)
      .join();
  const isSameDay = skipped.every(({ start, end }) => start.getUTCDate() === end.getUTCDate());
  const isRestricted = isSameDay && (day !== "*" || weekday !== "*");
  const [days, weekdays] = isRestricted ? [day, weekday] : ["*", listOf(({ end }) => end.getUTCDay())];
  const fields = [minutes, listOf(hourAfter), days, listOf(({ end }) => end.getUTCMonth() + 1), weekdays];
  return { catchUp: { text: fields.join(" ") }, repeats };
}

export function withSummerTime(schedule: Schedule): Schedule {
  const { timing, timeZone, config } = schedule;
  const found = summerTimeOf(timing, timeZone);
  if (!found) return schedule;
  const catchUp = found.catchUp && {
    cronJob: shorten(`${config.cronJob}-dst`, CRON_JOB_NAME_LENGTH),
    timing: found.catchUp,
  };
  return { ...schedule, catchUp, config: { ...config, summerTime: { timeZone, catchUp: catchUp?.cronJob } } };
}
