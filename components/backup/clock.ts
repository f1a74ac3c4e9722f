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
