import { memoize } from "es-toolkit/function";

// Swedish writes dates in ISO order.
const formatIn = memoize(
  (timeZone: string) => new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" }),
);

/** `2026-12-24 03:00` */
export function wallClock(time: Date, timeZone: string): string {
  return formatIn(timeZone).format(time);
}

/** `45 s`, `12 min`, `5 h` or `3 days` */
export function formatSpan(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1_000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3_600) return `${Math.round(seconds / 60)} min`;
  return seconds < 2 * 86_400 ? `${Math.round(seconds / 3_600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export const HOUR_MS = 3_600_000;

/** How far the wall clock is ahead of UTC, at a time on the minute. */
export function offsetMs(time: number, timeZone: string): number {
  return Date.parse(`${wallClock(new Date(time), timeZone).replace(" ", "T")}Z`) - time;
}

/** Whether the clocks went forward within the last hour, so that this time an hour ago never came. */
export function followsGap(time: Date, timeZone: string): boolean {
  return offsetMs(Number(time), timeZone) > offsetMs(Number(time) - HOUR_MS, timeZone);
}

/** When the wall clock showed this time before, if the clocks have gone back since. */
export function firstOccurrence(time: Date, timeZone: string): Date | undefined {
  const shift = offsetMs(Number(time) - 3 * HOUR_MS, timeZone) - offsetMs(Number(time), timeZone);
  const earlier = new Date(Number(time) - shift);
  return shift > 0 && wallClock(earlier, timeZone) === wallClock(time, timeZone) ? earlier : undefined;
}
