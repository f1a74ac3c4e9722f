import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  KEPT_FAILURES,
  newestFirst,
  type Retention,
  type Stored,
  toPrune,
} from "../../components/kinds/backup/retention.ts";

const NOW = new Date("2026-03-01T12:00:00Z");
const HOUR = 3_600_000;
const PHASES = { S: "Succeeded", F: "Failed", U: "Unfinished" } as const;

const at = (hoursAgo: number) => new Date(NOW.getTime() - hoursAgo * HOUR).toISOString();
const keeping = (last: number, more: object = {}): Retention => ({ by: "successes", last, timeZone: "UTC", ...more });
const namesOf = (backups: Stored[]) => backups.map(({ name }) => name).join(" ");

/** `S3` is a success three hours ago. `Sa` and `Sb` share a second, and `!` marks one that is being deleted. */
function backupsOf(row: string): Stored[] {
  return row.split(" ").map((word) => ({
    name: word.slice(1, 2),
    phase: PHASES[word[0] as keyof typeof PHASES],
    created: at(Number(word[1]) || 0),
    deleting: word.endsWith("!"),
  }));
}

test.for<[number, string, string]>([
  [3, "S1 S2 S3 S4 S5", "4 5"],
  [7, "S1 S2 S3 S4 S5 S6 S7 S8", "8"],
  [2, "U1 S2 S3 S4", "4"],
  [2, "F1 S2 F3 S4 F5 S6", "5 6"],
  [2, "S1 S2 U3 F4 S5", "4 5"],
  [2, "F1 F2 F3 F4 F5 S6", "4 5"],
  [0, "S1 F2 S3 F4 F5 F6", ""],
  [1, "Sa Sb S3", "a 3"],
  [1, "Sb Ua", ""],
  [2, "S1! S2 S3", ""],
])("keeping %i of %s deletes %j", ([last, row, deleted]) => {
  expect(namesOf(toPrune(backupsOf(row), keeping(last), NOW))).toBe(deleted);
});

const success = (created: string, more: Partial<Stored> = {}): Stored => ({
  name: created,
  created,
  phase: "Succeeded",
  ...more,
});

describe("calendar rules", () => {
  const daily = Array.from({ length: 70 }, (_, day) => success(at(day * 24)));
  const keptOf = (backups: Stored[], retention: Retention) => {
    const pruned = new Set(toPrune(backups, retention, NOW));
    return backups.filter((each) => !pruned.has(each)).map(({ created }) => created.slice(5, 13));
  };

  test("are a union, and a week ends on Sunday", () => {
    expect(keptOf(daily, keeping(1, { daily: 2, weekly: 3, monthly: 3 }))).toEqual([
      "03-01T12",
      "02-28T12",
      "02-22T12",
      "02-15T12",
      "01-31T12",
    ]);
  });

  test("count only days that have a success, so an outage ages nothing out", () => {
    expect(keptOf(daily.slice(60), keeping(1, { daily: 3 }))).toHaveLength(3);
  });

  test("follow the schedule's time zone", () => {
    const around = ["2026-02-28T23:30:00Z", "2026-02-28T22:30:00Z"].map((time) => success(time));
    expect(keptOf(around, keeping(1, { daily: 2 }))).toHaveLength(1);
    expect(keptOf(around, keeping(1, { daily: 2, timeZone: "Europe/Berlin" }))).toHaveLength(2);
  });
});

test("a backup whose path is the start of a kept one's stays", () => {
  const paths = ["gs://b/rman/new", "gs://b/rman/old", "gs://b/rman"];
  const pruned = toPrune(
    paths.map((path, index) => success(at(index), { path })),
    keeping(1),
    NOW,
  );
  expect(pruned.map(({ path }) => path)).toEqual(["gs://b/rman/old"]);
});

test("the last success of each of three earlier volumes stays", () => {
  const backups = [..."eeddccbbaa"].map((origin, index) => success(at(index), { name: `${origin}${index}`, origin }));
  expect(namesOf(toPrune(backups, keeping(1), NOW))).toBe("e1 d3 c5 b7 a8 a9");
});

test("a CronAnything's limits count failures, but spare the last success", () => {
  const backups = backupsOf("U1 F2 F3 S4 S5").map((each) => ({ ...each, dated: each.created }));
  expect(namesOf(toPrune(backups, { by: "history", count: 1 }, NOW))).toBe("3 5");
  expect(namesOf(toPrune(backups, { by: "history", seconds: 3_600 }, NOW))).toBe("2 3 5");
  expect(toPrune(backups, { by: "history" }, NOW)).toEqual([]);
});

describe("for any backups", () => {
  const backup = fc.record({
    phase: fc.constantFrom(...Object.values(PHASES)),
    created: fc.oneof(fc.nat(5), fc.nat(2_000)).map(at),
    deleting: fc.nat(9).map((roll) => roll === 0),
  });
  const lists = fc
    .array(backup, { maxLength: 40 })
    .map((list): Stored[] => list.map((each, index) => ({ ...each, name: `b${index}` })));
  const rules = fc.record({ last: fc.nat(5), daily: fc.nat(4), weekly: fc.nat(3), monthly: fc.nat(2) });
  const holds = (check: (backups: Stored[], pruned: Stored[], retention: Retention & { last: number }) => void) =>
    fc.property(lists, rules, (backups, given) => {
      const retention = { by: "successes" as const, timeZone: "America/New_York", ...given };
      check(backups, toPrune(backups, retention, NOW), retention);
    });
  const SEEDED = { seed: 6, numRuns: 300 };

  test("the newest N successes and everything unfinished stay, and failures are capped", () => {
    const property = holds((backups, pruned, { last }) => {
      const live = newestFirst(backups.filter(({ deleting }) => !deleting));
      const sacred = [
        ...live.filter(({ phase }) => phase === "Succeeded").slice(0, last || Infinity),
        ...live.filter(({ phase }) => phase === "Unfinished"),
      ];
      expect(pruned.filter((each) => sacred.includes(each))).toEqual([]);
      expect(live.filter((each) => each.phase === "Failed" && !pruned.includes(each)).length).toBeLessThanOrEqual(
        last ? KEPT_FAILURES : Infinity,
      );
    });
    fc.assert(property, SEEDED);
  });

  test("order does not matter, and pruning again deletes nothing", () => {
    const property = holds((backups, pruned, retention) => {
      expect(toPrune(backups.toReversed(), retention, NOW)).toEqual(pruned);
      expect(
        toPrune(
          backups.filter((each) => !pruned.includes(each)),
          retention,
          NOW,
        ),
      ).toEqual([]);
    });
    fc.assert(property, SEEDED);
  });

  test("a new failure costs no success its place", () => {
    const property = holds((backups, pruned, retention) => {
      const after = toPrune([...backups, { name: "new", created: at(-1), phase: "Failed" }], retention, NOW);
      expect(after.filter(({ phase }) => phase === "Succeeded")).toEqual(
        pruned.filter(({ phase }) => phase === "Succeeded"),
      );
    });
    fc.assert(property, SEEDED);
  });
});
