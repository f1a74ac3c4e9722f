/** When backups go, found by playing a schedule's coming runs through its retention. Pure. */
import { uniq } from "es-toolkit/array";
import { nextRuns, type Timing } from "./cron.ts";
import { newestFirst, type Retention, type Stored, toPrune } from "./retention.ts";
import { canFinish, type RunnerConfig } from "./runner-config.ts";

/** A schedule, with the live backups as its runner reads them. */
export interface Regime {
  config: RunnerConfig;
  timing: Timing;
  timeZone: string;
  backups: Stored[];
}

type Clock = Pick<Regime, "timing" | "timeZone">;

/** A CronAnything's count has no limit. Runs beyond this many are estimated. */
const MOST_RUNS = 600;
const PERIOD_STARTS = { daily: "0 0 * * *", weekly: "0 0 * * 1", monthly: "0 0 1 * *" };

/** The longest wait between runs, in milliseconds. Eight of them see a weekend. */
export function intervalOf({ timing, timeZone }: Clock, now: Date): number {
  const runs = nextRuns(timing, timeZone, now, 8).map(Number);
  return Math.max(...runs.slice(1).map((run, index) => run - runs[index]!));
}

function firstRunFrom({ timing, timeZone }: Clock, time: number, now: Date): number {
  const { everyMs } = timing;
  if (everyMs) return Number(now) + Math.max(1, Math.ceil((time - Number(now)) / everyMs)) * everyMs;
  return Number(nextRuns(timing, timeZone, new Date(Math.max(time - 1_000, Number(now))), 1)[0]);
}

/** Only the runs at which `retention` can let one of `backups` go: a year of minutes would be too many to play. */
function runsThatMatter(clock: Clock, retention: Retention, backups: Stored[], now: Date): number[] {
  const next = (count = 0) => nextRuns(clock.timing, clock.timeZone, now, Math.min(count, MOST_RUNS) + 1).map(Number);
  if (retention.by === "history") {
    const { count, seconds } = retention;
    const ends =
      seconds === undefined ? [] : backups.map(({ dated = "" }) => Date.parse(dated) + (seconds + 1) * 1_000);
    return [...next(count), ...ends.filter(Number.isFinite).map((end) => firstRunFrom(clock, end, now))];
  }
  const runs = next(retention.last);
  for (const [rule, text] of Object.entries(PERIOD_STARTS)) {
    let run = runs[0]!;
    for (let left = retention[rule as keyof typeof PERIOD_STARTS] ?? 0; left > 0 && Number.isFinite(run); left--) {
      const [start] = nextRuns({ text }, retention.timeZone, new Date(run), 1);
      runs.push((run = firstRunFrom(clock, Number(start), now)));
    }
  }
  return runs;
}

/** Gives, for a backup's name, the time of the run that deletes it if every run succeeds, or else Infinity. */
export function expiriesOf(regime: Regime, now: Date): (name: string) => number {
  const { config, backups } = regime;
  const { retention, overlap, limit = Infinity } = config;
  const runs = uniq(runsThatMatter(regime, retention, backups, now).filter(Number.isFinite)).toSorted((a, b) => a - b);
  const { origin } = newestFirst(backups).find(({ phase }) => phase === "Succeeded") ?? {};
  const phase = canFinish(config) ? "Succeeded" : "Unfinished";
  const expiries = new Map<string, number>();
  let kept = backups;
  for (const at of runs) {
    if (!backups.some((backup) => !expiries.has(backup.name))) break;
    const created = new Date(at).toISOString();
    const left = kept.filter((backup) => overlap !== "Replace" || backup.phase !== "Unfinished");
    const all: Stored[] =
      left.length < limit ? [{ name: created, created, dated: created, phase, origin }, ...left] : left;
    const staying = new Set(all).difference(new Set(toPrune(all, retention, new Date(at))));
    for (const backup of kept) if (!staying.has(backup)) expiries.set(backup.name, at);
    kept = [...staying];
  }
  const count = retention.by === "history" && canFinish(config) ? (retention.count ?? 0) : 0;
  const later = count > MOST_RUNS ? Number(now) + count * intervalOf(regime, now) : Infinity;
  return (name) => expiries.get(name) ?? later;
}
