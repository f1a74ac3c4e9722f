/** What a write or a removal may cost, and how a plan says it. Pure. */
import { digestOf } from "../../../core/compare.ts";
import { HoldfastError } from "../../../core/findings.ts";
import type { Effect } from "../../../core/impact.ts";
import { type BrokerName, labelOfBroker } from "../broker-name.ts";

/** How many risks, or names, a plan spells out. */
const SPELT_OUT = 8;

export interface Risk {
  /** Completes "would". Its words must not depend on its counts, or a busy queue would void every approval. */
  what: string;
  cause?: string;
  /** Why it may not come to that. */
  doubt?: string;
  /** The queue or exchange that a policy would do it to, from `targetIdOf`. */
  target?: string;
  /** Messages that the broker holds would go. */
  discards?: boolean;
  /** Messages depend on it, now or soon, so that even a destroy leaves it. Follows from `discards`. */
  endangers?: boolean;
}

/** What a plan saw, for the step that judges again. */
export interface Foreseen {
  /** From `idOfRisk`. */
  risks: string[];
  /** The queues and exchanges that there were, if that is known. */
  targets?: string[];
}

export function targetIdOf({ kind, name }: { kind: string; name: string }): string {
  return digestOf([kind, name]).slice(0, 10);
}

/** The same for as long as only its counts change. */
export function idOfRisk({ target, what, cause }: Risk): string {
  return digestOf([target ?? what.replaceAll(/\d+/g, ""), cause]);
}

/** The risks that stop a write. A queue made since the plan may as well have been made after the policy. */
export function obstaclesAmong(risks: Risk[], { risks: shown, targets }: Foreseen, approved: boolean): Risk[] {
  const [known, existing] = [new Set(shown), targets && new Set(targets)];
  const isExpected = (risk: Risk) => known.has(idOfRisk(risk)) || (!!existing && !existing.has(risk.target ?? ""));
  return risks.filter((risk) => !isExpected(risk) || (risk.discards && !approved));
}

/** For `.catch`: what the broker does not tell is never safe. */
export function unknownRisk(error: unknown): Risk[] {
  if (!(error instanceof HoldfastError)) throw error;
  return [{ what: "lose what could not be looked at", doubt: error.message.replace(/\.$/, ""), discards: true }];
}

export function effectOfRisks(summary: string, risks: Risk[], rabbitmqName: BrokerName): Effect {
  if (risks.length === 0) return { impact: "safe", summary };
  const discards = risks.some((risk) => risk.discards);
  return { impact: "destructive", summary, stake: stakeOf(risks, rabbitmqName), ...(discards && { discards }) };
}

export function stakeOf(risks: Risk[], rabbitmqName: BrokerName): string {
  const clauses = risks.slice(0, SPELT_OUT).map(({ what, cause, doubt }, index) => {
    const aside = [cause, doubt].filter(Boolean).join(", ");
    return what + (index === 0 ? ` on ${labelOfBroker(rabbitmqName)}` : "") + (aside && ` (${aside})`);
  });
  const rest = risks.slice(SPELT_OUT);
  const outright = rest.filter(({ discards }) => discards).length;
  if (rest.length > 0) clauses.push(`and ${rest.length} more, ${outright} of which discard messages at once`);
  return `would ${clauses.join("; ")}`;
}

export function listOf(names: string[]): string {
  const sorted = [...new Set(names)].toSorted();
  const more = sorted.length - SPELT_OUT;
  return sorted.slice(0, SPELT_OUT).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

export function counted(amount: number | undefined, noun: string): string {
  return amount === undefined ? `an unknown number of ${noun}s` : `${amount} ${noun}(s)`;
}
