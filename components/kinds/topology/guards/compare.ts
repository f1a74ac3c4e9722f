/** How the broker differs from a manifest, in words. Pure. */
import { type Difference, differences, digestOf } from "../../../core/compare.ts";
import { type Finding, formatPath, refusal } from "../../../core/findings.ts";
import { type Address, labelOfAddress } from "../address.ts";
import type { Description, Settings } from "../description.ts";
import type { Holding } from "../inventory.ts";
import type { BaseSpec } from "../schema.ts";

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

export function refuseGaps(
  { fixed, refuse }: Pick<Description, "fixed" | "refuse">,
  address: Address,
  gaps: Difference[],
): Finding[] {
  return fixed ? refuseRecreation(address, gaps) : (refuse?.(gaps) ?? []);
}

/** Whether what the broker lacks has deleted itself, having been declared just as the manifest is now. */
export function hasRun<Spec extends BaseSpec>(description: Description<Spec>, spec: Spec, holding?: Holding): boolean {
  return !!description.runsOnce?.(spec) && holding?.applied === digestOf(description.settings(spec));
}
