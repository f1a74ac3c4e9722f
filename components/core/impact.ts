/** What a change costs. */

export const IMPACTS = ["safe", "disruptive", "destructive"] as const;

/** `safe` is shown to restart and lose nothing, `disruptive` to restart pods and lose nothing. All else is `destructive`. */
export type Impact = (typeof IMPACTS)[number];

export interface Effect {
  impact: Impact;
  /** A phrase for the plan, such as "grow 3 claims to 15Gi". */
  summary: string;
  /**
   * What may be lost, as the live state shows it: "would discard 45 of 50 messages in orders on RabbitmqCluster shop/bus".
   * Counts belong here and not in `summary`, since an approval outlasts a change of these numbers alone.
   */
  stake?: string;
  /** It deletes messages or backups outright, so plain `pulumi` refuses it too unless it is approved by name. */
  discards?: boolean;
  /** For a teardown that needs approval: what it does without, as when the whole environment is destroyed. */
  unapproved?: string;
}

export function worstOf(impacts: Impact[]): Impact {
  return IMPACTS.findLast((impact) => impacts.includes(impact)) ?? "safe";
}
