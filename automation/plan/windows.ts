/** Maintenance windows. Pure. */
import { Cron } from "croner";
import type { Settings } from "../../components/environment/settings.ts";

/** When the next window opens, unless one is open or there are none. */
export function closedUntil(windows: Settings["windows"], now: Date): Date | undefined {
  const starts = windows.flatMap(
    ({ start, duration, timeZone }) =>
      new Cron(start, { timezone: timeZone }).nextRun(new Date(now.getTime() - duration))?.getTime() ?? [],
  );
  const first = Math.min(...starts);
  return starts.length > 0 && first > now.getTime() ? new Date(first) : undefined;
}
