/** Guards for teardowns with a key: what they remove must have one manifest, and survive a move to another. */
import { HoldfastError, refusal } from "../core/findings.ts";
import type { Manifest } from "../core/format.ts";
import { labelOf, refOf } from "../core/objects.ts";
import type { Verdict } from "../kubernetes/objects/verdict.ts";
import type { Entry } from "../manifests/order.ts";

interface Judged {
  entry: Pick<Entry, "cluster">;
  manifest: Manifest;
  verdict: Verdict;
}

function claimsOf<Each extends Judged>(all: Each[]) {
  const claims = all.flatMap((judged) =>
    judged.verdict.phases
      .flat()
      .flatMap((part) => (part.part === "teardown" && part.key ? { judged, teardown: part } : [])),
  );
  return [...Map.groupBy(claims, ({ judged, teardown }) => `${judged.entry.cluster}/${teardown.key}`).values()];
}

/** Catches the overlaps that `validate` cannot see, because a name comes from a Secret. */
export function refuseRivals<Each extends Judged>(all: Each[]): Each[] {
  for (const rivals of claimsOf(all).filter(({ length }) => length > 1)) {
    const labels = rivals.map(({ judged }) => labelOf(refOf(judged.manifest))).join(" and ");
    const finding = refusal([], `${labels} stand for the same thing.`, "Keep one of them.");
    for (const { judged } of rivals) if (!judged.verdict.paused) judged.verdict.findings.push(finding);
  }
  return all;
}

/** Under plain `pulumi` a paused heir registers no alias, so its predecessor's teardown would run after all. */
export function checkHandovers(all: Judged[]): void {
  for (const { judged, teardown } of claimsOf(all).flat()) {
    if (!teardown.formerMaker || !judged.verdict.paused) continue;
    throw new HoldfastError(
      `${labelOf(refOf(judged.manifest))} takes the place of ${teardown.formerMaker}, but is paused. ` +
        "Nothing was changed. Apply the renaming on its own first.",
    );
  }
}
