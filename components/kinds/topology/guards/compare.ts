/** How the broker differs from a manifest, in words. Pure. */
import { type Difference, differences } from "../../../core/compare.ts";
import { type Finding, formatPath, refusal } from "../../../core/findings.ts";
import { type Address, labelOfAddress } from "../address.ts";
import type { Settings } from "../description.ts";

/** A setting that the manifest leaves undefined is the broker's to choose. */
export function gapsBetween(live: Settings, wanted: Settings): Difference[] {
  return Object.entries(wanted).flatMap(([key, value]) =>
    value === undefined ? [] : differences(live[key], value, [key]),
  );
}

/** Tags are a set, and read better as one value than by position. */
export function tagList(tags: string[] = []): string {
  return [...new Set(tags)].toSorted().join(", ");
}

const show = (value: unknown) => JSON.stringify(value) ?? "unset";

export function describeGaps(gaps: Difference[]): string {
  return gaps.map(({ path, from, to }) => `${formatPath(path)} ${show(from)} → ${show(to)}`).join(", ");
}

export function refuseRecreation(address: Address, gaps: Difference[]): Finding[] {
  return gaps.map(({ path, from, to }) =>
    refusal(
      ["spec", ...path],
      `The broker has ${labelOfAddress(address)} with ${show(from)} here, and the manifest has ${show(to)}. ` +
        "That cannot change without deleting it.",
      `Put the value back${path[0] === "arguments" ? " and use a Policy" : ""}, or declare a new ${address.type} under another spec.name.`,
    ),
  );
}
