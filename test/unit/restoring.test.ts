/** Which backup is restored, and what a broker or a volume needs for that. */
import { expect, test } from "vitest";
import { doubtOf } from "../../components/kinds/backup/doubts.ts";
import type { Stored } from "../../components/kinds/backup/retention.ts";
import {
  type Definitions,
  forVersion,
  inPortions,
  itemsIn,
} from "../../components/kinds/backup/sources/rabbitmq/definitions.ts";
import { restoredSizeOf } from "../../components/kinds/backup/sources/snapshot/source.ts";

const EMPTY: Definitions = {
  vhosts: [],
  users: [],
  permissions: [],
  policies: [],
  queues: [],
  exchanges: [],
  bindings: [],
};

test("a backup of a source that was replaced, or has shrunk by half, is in doubt", () => {
  const backup = (name: string, queues: number, origin?: string): Stored => ({
    name,
    origin,
    created: "",
    phase: "Succeeded",
    detail: `1 vhost(s), 1 user(s), ${queues} queue(s); no messages`,
  });
  const doubt = (newest: Stored, ...earlier: Stored[]) => doubtOf(newest, earlier, ({ detail }) => itemsIn(detail));
  expect(doubt(backup("new", 9, "b"), backup("next", 9, "b"), backup("old", 9, "a"))).toContain("after old");
  expect(doubt(backup("new", 0), backup("next", 0), backup("old", 9))).toContain("half of what old does");
  expect(doubt(backup("new", 8, "a"), backup("old", 9, "a"))).toBeUndefined();
});

test("definitions are sent whole, in portions, and each after what it needs", () => {
  const many = (name: string) => Array.from({ length: 30 }, (_, index) => ({ name: `${name}-${index}` }));
  const definitions = { ...EMPTY, bindings: many("b"), queues: many("q"), vhosts: many("v"), users: many("u") };
  const portions = inPortions(definitions, 200);
  expect(Math.max(...portions.map((each) => JSON.stringify(each).length))).toBeLessThan(250);
  expect(portions.flatMap(Object.values).flat()).toEqual(["u", "v", "q", "b"].flatMap(many));
});

test("a backup from an older series leaves out just what the broker has dropped, and says so", () => {
  const definitions = {
    ...EMPTY,
    policies: [
      { name: "mirror", definition: { "ha-mode": "all" } },
      { name: "both", definition: { "ha-mode": "all", "max-length": 5 } },
    ],
    queues: [
      { vhost: "/", name: "transient", durable: false },
      { vhost: "/", name: "lazy", durable: true, arguments: { "x-queue-mode": "lazy", "x-max-length": 5 } },
    ],
    bindings: ["transient", "lazy"].map((destination) => ({ vhost: "/", destination, destination_type: "queue" })),
  };
  const policies = [{ name: "both", definition: { "max-length": 5 } }];
  expect(forVersion(definitions, "3.13.7")).toEqual({ fitting: definitions, leftOut: [] });
  expect(forVersion(definitions, "4.2.5").fitting).toEqual({ ...definitions, policies });
  const { fitting, leftOut } = forVersion(definitions, "4.3.4");
  expect([fitting.queues, fitting.bindings.length, leftOut.length]).toEqual([
    [{ vhost: "/", name: "lazy", durable: true, arguments: { "x-max-length": 5 } }],
    1,
    3,
  ]);
});

test.for([
  ["0", "10Gi", "10Gi"],
  ["200Mi", "10Gi", "10Gi"],
  ["20Gi", "10Gi", "20Gi"],
  ["0", undefined, undefined],
])("a snapshot of %s from a claim of %s is restored into %s", ([snapshot, claim, size]) => {
  expect(restoredSizeOf(snapshot, claim)).toBe(size);
});
