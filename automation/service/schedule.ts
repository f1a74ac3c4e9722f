/** When an environment next gets a pass if nothing asks for one. Pure. */
import type { Ending } from "../environment-state.ts";
import type { Held } from "./view.ts";

const FIRST_RETRY_MS = 2_000;
const LONGEST_RETRY_MS = 300_000;
const LOCK_RECHECK_MS = 3_000;

/** `random` is from 0 to 1. Without it, environments that started together would be checked together for ever. */
export function jittered(ms: number, random: number): number {
  return ms * (0.8 + 0.4 * random);
}

/** Capped, and never given up: an outage that ends must heal without a person. */
export function backoffMs(failures: number, intervalMs: number, random: number): number {
  return jittered(Math.min(intervalMs, LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** (failures - 1)), random);
}

/** Undefined if only a trigger, or the full check, can change anything. */
export function retryMs(
  result: Ending["result"],
  failures: number,
  intervalMs: number,
  random: number,
): number | undefined {
  if (result === "failed") return backoffMs(failures, intervalMs, random);
  return result === "waiting" ? LOCK_RECHECK_MS : undefined;
}

/** A plan that is held for want of an answer may need nobody once that comes, and no watch would tell. */
export function awaitsAnswer(held: Held | undefined): boolean {
  const stakes = held?.manifests.flatMap(({ changes }) => changes.map(({ stake = "" }) => stake)) ?? [];
  return stakes.some((stake) => /cannot be (counted|listed)|an unknown number|is unknown/.test(stake));
}
