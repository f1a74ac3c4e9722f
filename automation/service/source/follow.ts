/** Which revisions have been healthy in an environment, and which of them a follower may take. Pure. */
import type { Proof } from "../status/view.ts";

const MOST_PROOFS = 20;

/** A revision that turns bad while it runs loses its proof. One that is merely replaced keeps the time that it had. */
export function withStanding(
  proofs: Proof[],
  revision: string,
  standing: "good" | "bad" | "unknown",
  now: number,
): Proof[] {
  const last = proofs.at(-1);
  const isOpen = last?.revision === revision && last.until === undefined;
  if (isOpen && standing !== "bad") return proofs;
  const others = closed(proofs, now).filter((proof) => standing === "unknown" || proof.revision !== revision);
  return standing === "good" ? [...others, { revision, since: now }].slice(-MOST_PROOFS) : others;
}

export function closed(proofs: Proof[], at: number): Proof[] {
  return proofs.map((proof) => ({ ...proof, until: proof.until ?? Math.max(at, proof.since) }));
}

/** The newest revision that was healthy for long enough. A follower never goes back before the one that it has. */
export function revisionToTake(
  proofs: Proof[],
  afterMs: number,
  taken: Proof | undefined,
  now: number,
): Proof | undefined {
  const proven = proofs.findLast(({ since, until = now }) => until - since >= afterMs);
  return proven && proven.since >= (taken?.since ?? 0) ? proven : taken;
}

/** When the revision that is healthy now will have been so for long enough. */
export function provenAt(proofs: Proof[], afterMs: number): number | undefined {
  const last = proofs.at(-1);
  return last && last.until === undefined ? last.since + afterMs : undefined;
}
