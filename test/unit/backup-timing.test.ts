/** A due backup happens once, whatever the clocks do. */
import { range } from "es-toolkit/math";
import { expect, test } from "vitest";
import { wallClock } from "../../components/kinds/backup/clock.ts";
import { healthOf } from "../../components/kinds/backup/health.ts";
import { renderSchedule } from "../../components/kinds/backup/render/index.ts";
import { newestFirst, type Stored } from "../../components/kinds/backup/retention.ts";
import { runBackup } from "../../components/kinds/backup/runner/run.ts";
import { ownSchedule, ownSchema } from "../../components/kinds/backup/schema/own.ts";
import type { Driver } from "../../components/kinds/backup/sources/driver.ts";
import { withSummerTime } from "../../components/kinds/backup/summer-time.ts";
import { schedule } from "../support/backup.ts";

const QUARTER_MS = 900_000;

const scheduleOf = (text: string, timeZone: string) =>
  withSummerTime(
    ownSchedule(
      ownSchema.parse(schedule("s", { volumeSnapshot: { claimName: "c" } }, 0, { schedule: text, timeZone })),
    ),
  );
const cronJobsOf = (given: ReturnType<typeof scheduleOf>) =>
  renderSchedule(given, {}).cronJobs as unknown as {
    metadata: { name: string };
    spec: { schedule: string; startingDeadlineSeconds?: number };
  }[];

/** As Kubernetes' cron library does it: a time fires whenever the wall clock shows it. */
function fires(text: string, time: Date, timeZone: string): boolean {
  const shown = new Date(`${wallClock(time, timeZone).replace(" ", "T")}Z`);
  const values = [
    shown.getUTCMinutes(),
    shown.getUTCHours(),
    shown.getUTCDate(),
    shown.getUTCMonth() + 1,
    shown.getUTCDay(),
  ];
  return text.split(" ").every((field, index) => field === "*" || field.split(",").includes(String(values[index])));
}

/** The wall-clock times of the backups made in the three days around `day`, and the health that it then has. */
async function play(text: string, timeZone: string, day: string) {
  const [given, start] = [scheduleOf(text, timeZone), Date.parse(day) - 86_400_000];
  const [backups, cronJobs] = [[] as Stored[], cronJobsOf(given)];
  const states = new Set<string>();
  for (const now of range(3 * 96).map((index) => new Date(start + index * QUARTER_MS))) {
    const driver: Driver = {
      list: async () => [...backups],
      poll: async (name) => backups.find((each) => each.name === name),
      start: async ({ name }) => void backups.push({ name, created: now.toISOString(), phase: "Succeeded" }),
      delete: async () => {},
    };
    for (const { metadata } of cronJobs.filter(({ spec }) => fires(spec.schedule, now, timeZone))) {
      const job = { name: `${metadata.name}-${Number(now) / 60_000}`, uid: `uid-${Number(now)}` };
      const idle = { pause: async () => {}, isSuspended: async () => false, origin: async () => undefined };
      await runBackup(given.config, driver, { job, now: () => now, say() {}, ...idle });
    }
    if (now.getUTCMinutes() === 0)
      states.add(healthOf(given, { since: new Date(start).toISOString(), backups: newestFirst(backups) }, now).state);
  }
  const times = backups.map(({ created }) => wallClock(new Date(created), timeZone));
  return { times: times.filter((time) => time.startsWith(day)).map((time) => time.slice(11)), states: [...states] };
}

test.for([
  ["15 2 28 3 *", "Europe/Berlin", "2027-03-28", ["03:15"]],
  ["15 2 28 3 *", "Europe/Berlin", "2028-03-28", ["02:15"]],
  ["30 2 * * *", "Europe/Berlin", "2027-03-21", ["02:30"]],
  ["30 2 * * *", "Europe/Berlin", "2027-03-28", ["03:30"]],
  ["30 2 * * *", "Europe/Berlin", "2027-10-31", ["02:30"]],
  ["0 2,3 * * *", "Europe/Berlin", "2027-03-28", ["03:00"]],
  ["30 2 * * 1", "Europe/Berlin", "2027-03-28", []],
  ["0 2 * * 0", "America/New_York", "2027-03-14", ["03:00"]],
  ["30 1 * * *", "America/New_York", "2027-11-07", ["01:30"]],
  ["0 0 * * *", "America/Santiago", "2027-09-05", ["01:00"]],
  ["0 2 * * *", "Australia/Sydney", "2027-10-03", ["03:00"]],
] as const)("%s in %s makes on %s the backups %j, and is never overdue", async ([text, timeZone, day, times]) => {
  expect(await play(text, timeZone, day)).toEqual({ times, states: ["Healthy"] });
});

test("an hourly schedule runs in both of the hours that repeat", async () => {
  expect((await play("0 * * * *", "Europe/Berlin", "2027-10-31")).times).toHaveLength(25);
});

test("a schedule that the clocks do not concern has one CronJob, which starts however late", () => {
  for (const [text, timeZone] of [
    ["30 2 * * *", "Etc/UTC"],
    ["30 4 * * *", "Europe/Berlin"],
    ["30 2 1 6 *", "Europe/Berlin"],
  ] as const) {
    const given = scheduleOf(text, timeZone);
    expect([given.config.summerTime, ...cronJobsOf(given).map(({ spec }) => spec.startingDeadlineSeconds)]).toEqual([
      undefined,
      undefined,
    ]);
  }
});
