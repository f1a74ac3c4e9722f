/** Random policies, and queues and exchanges for them to fall on. */
import * as fc from "fast-check";
import type { Policy, Target } from "../../components/kinds/topology/guards/policies/predict.ts";

export const SEED = Number(process.env.HOLDFAST_TEST_SEED ?? 1);

export const TARGETS: Target[] = [
  { kind: "queue", name: "orders", type: "classic", arguments: {} },
  { kind: "queue", name: "café.1", type: "classic", arguments: {} },
  { kind: "queue", name: "orders.eu", type: "quorum", arguments: {} },
  { kind: "queue", name: "log-7", type: "stream", arguments: {} },
  { kind: "exchange", name: "orders", type: "topic", arguments: {} },
];

const PATTERNS = [
  "",
  ".*",
  "^orders",
  "s$",
  String.raw`\.\w+$`,
  "^(?!orders)",
  "^caf..[.]",
  String.raw`[^a-z]\d{1,2}|eu`,
];
const LONG = 3_600_000;
const SETTINGS: [string, unknown][] = [
  ["max-length", 10],
  ["max-length", 100],
  ["max-length-bytes", 1_000_000],
  ["message-ttl", LONG],
  ["message-ttl", 2 * LONG],
  ["expires", LONG],
  ["overflow", "reject-publish"],
  ["overflow", "drop-head"],
  ["delivery-limit", -1],
  ["delivery-limit", 5],
  ["dead-letter-exchange", "dead"],
  ["dead-letter-strategy", "at-least-once"],
  ["alternate-exchange", "rest"],
  ["max-age", "1h"],
  ["target-group-size", 1],
  ["queue-mode", "lazy"],
  ["queue-leader-locator", "balanced"],
];
const OF_OPERATORS = /^(max-length|message-ttl|expires|overflow|delivery-limit)/;

export function policyOf(name: string, { operator = false } = {}): fc.Arbitrary<Policy> {
  const settings = SETTINGS.filter(([key]) => !operator || OF_OPERATORS.test(key));
  const everywhere = operator ? [] : ["all", "all", "all", "exchanges"];
  return fc.record({
    name: fc.constant(name),
    pattern: fc.constantFrom(...PATTERNS),
    applyTo: fc.constantFrom(...everywhere, "queues", "queues", "classic_queues", "quorum_queues", "streams"),
    priority: fc.integer({ min: -1, max: 3 }),
    definition: fc.shuffledSubarray(settings, { minLength: 1, maxLength: 3 }).map(Object.fromEntries),
  });
}
