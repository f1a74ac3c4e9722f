import * as fc from "fast-check";
import { expect, test } from "vitest";
import { upgradeProblem, type Version, versionOf } from "../../components/kinds/rabbitmq/version.ts";

const version = (tag: string) => versionOf(`rabbitmq:${tag}`) as Version;

test.for<[string, Version | undefined]>([
  ["rabbitmq:4.1.3-management", { major: 4, minor: 1, patch: 3 }],
  ["rabbitmq:3.13-management-alpine", { major: 3, minor: 13 }],
  ["registry.example:5000/team/rabbitmq:v4.2.0@sha256:4a1b", { major: 4, minor: 2, patch: 0 }],
  ["bitnami/rabbitmq:3.12.14-debian-12-r7", { major: 3, minor: 12, patch: 14 }],
  ["registry.example:4.1/rabbitmq", undefined],
  ["rabbitmq@sha256:4123", undefined],
  ["rabbitmq:4-management", undefined],
  ["rabbitmq:latest", undefined],
  ["team/broker:1.2.0", undefined],
  ["team/broker:2026.03.1", undefined],
])("the version of %s", ([image, expected]) => {
  expect(versionOf(image)).toStrictEqual(expected);
});

test.for([
  ["4.1.3", "4.1.3"],
  ["4.1", "4.1.3"],
  ["4.1.3", "4.1"],
  ["3.8.9", "3.9.0"],
  ["3.11.2", "3.11.5"],
  ["3.11.18", "3.12.0"],
  ["3.11", "3.12"],
  ["3.13.7", "4.2.6"],
  ["4.0.9", "4.2"],
  ["4.2.6", "4.3.4"],
])("%s can go to %s", ([from = "", to = ""]) => {
  expect(upgradeProblem(version(from), version(to))).toBeUndefined();
});

test.for([
  ["3.9.7", "3.11.20", "3.10"],
  ["3.11.17", "3.12.0", "3.11.18"],
  ["3.11.2", "4.1.0", "3.11.18"],
  ["3.12.14", "4.0.0", "3.13"],
  ["3.13.7", "4.3.4", "4.2"],
  ["4.1.3", "4.3.0", "4.2"],
  ["4.3.4", "4.5.0", "4.4"],
])("%s goes to %s by way of %s", ([from = "", to = "", via]) => {
  expect(upgradeProblem(version(from), version(to))).toEqual({ reason: "skipped", via });
});

test.for([
  ["4.1.3", "4.1.2"],
  ["4.1", "4.0.9"],
  ["4.0.0", "3.13.7"],
])("%s to %s is a downgrade", ([from = "", to = ""]) => {
  expect(upgradeProblem(version(from), version(to))).toEqual({ reason: "downgrade" });
});

test("following the advice reaches any later version by allowed steps", () => {
  const series = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "4.0", "4.1", "4.2", "4.3"];
  const release = fc.tuple(fc.constantFrom(...series), fc.nat(25)).map((parts) => version(parts.join(".")));
  const property = fc.property(release, release, (start, goal) => {
    fc.pre(upgradeProblem(start, goal)?.reason !== "downgrade");
    let at = start;
    for (const _ of series) {
      const via = upgradeProblem(at, goal)?.via;
      if (!via) break;
      expect(upgradeProblem(at, version(via))).toBeUndefined();
      at = version(via);
    }
    expect(upgradeProblem(at, goal)).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
