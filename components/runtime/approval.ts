/** Plain `pulumi` has no gate, so there a change that deletes messages or backups must be approved by name. */
import { readDirections } from "./directions.ts";
import { type Finding, refusal } from "../core/findings.ts";
import type { Effect } from "../core/kind.ts";

const VARIABLE = "HOLDFAST_APPROVE";

/** `owner` is a manifest's id, or a component's name. */
export function isApproved(owner: string): boolean {
  const named = process.env[VARIABLE]?.split(",").map((name) => name.trim()) ?? [];
  return named.includes(owner) || !!readDirections()?.approved.includes(owner);
}

export function refuseDiscards(owner: string, effects: Effect[]): Finding[] {
  if (isApproved(owner)) return [];
  return effects
    .filter(({ discards, unapproved }) => discards && !unapproved)
    .map(({ summary, stake }) =>
      refusal(
        [],
        `This loses data: ${[summary, stake].filter(Boolean).join("; ")}.`,
        `Undo the change, or approve it by running the same command with ${VARIABLE} set to ${JSON.stringify(owner)}.`,
      ),
    );
}

/** `backups` says what there is to restore from. */
export function refuseLoss(owner: string, what: string | undefined, backups: string[] = []): Finding[] {
  if (what === undefined || isApproved(owner)) return [];
  const fix = `To go on without that data, run the same command with ${VARIABLE} set to ${JSON.stringify(owner)}.`;
  return [refusal([], [`Data is lost: ${what}.`, ...backups].join(" "), fix)];
}
