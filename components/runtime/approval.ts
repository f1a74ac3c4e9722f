/** Plain `pulumi` has no gate, so there a change that deletes messages or backups must be approved by name. */
import { type Finding, refusal } from "../core/findings.ts";
import type { Effect } from "../core/impact.ts";
import { readDirections } from "./directions.ts";

const VARIABLE = "HOLDFAST_APPROVE";

/** `component` is a manifest's id, or a component's name. */
export function isApproved(component: string): boolean {
  const named = process.env[VARIABLE]?.split(",").map((name) => name.trim()) ?? [];
  return named.includes(component) || !!readDirections()?.approved.includes(component);
}

export function refuseDiscards(component: string, effects: Effect[]): Finding[] {
  if (isApproved(component)) return [];
  return effects
    .filter(({ discards, unapproved }) => discards && !unapproved)
    .map(({ summary, stake }) =>
      refusal(
        [],
        `This loses data: ${[summary, stake].filter(Boolean).join("; ")}.`,
        `Undo the change, or approve it by running the same command with ${VARIABLE} set to ${JSON.stringify(component)}.`,
      ),
    );
}

/** `backups` says what there is to restore from. */
export function refuseLoss(component: string, what: string | undefined, backups: string[] = []): Finding[] {
  if (what === undefined || isApproved(component)) return [];
  const fix = `To go on without that data, run the same command with ${VARIABLE} set to ${JSON.stringify(component)}.`;
  return [refusal([], [`Data is lost: ${what}.`, ...backups].join(" "), fix)];
}
