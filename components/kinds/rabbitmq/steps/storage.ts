/** Grows the claims first and the StatefulSet's templates last, with no pod restarted. */
import { z } from "zod";
import { namespacedNameSchema, refOf } from "../../../core/objects.ts";
import { defineProcedure } from "../../../core/procedure.ts";
import { compareQuantities } from "../../../kubernetes/schema/quantity.ts";
import { claimsOf, guardGrowth, sizeOf } from "../../../kubernetes/workloads/claims.ts";
import { claimTemplatesOf, type StatefulSet } from "../../../kubernetes/workloads/statefulsets.ts";
import { finishSwap, swap } from "../../../kubernetes/workloads/swap.ts";
import type { Proposal, Situation } from "../guards/situation.ts";
import { decideStorage, type StorageDecision, withSizes } from "../guards/storage.ts";
import { refsOf } from "../names.ts";
import type { StatefulSet as Desired } from "../render/stateful-set.ts";

export async function assessStorage(
  { manifest, observed, context }: Situation,
  desired: Desired,
): Promise<StorageDecision & Proposal> {
  const decision = decideStorage(manifest, desired, observed);
  const { growing, sizes, swaps } = decision;
  const obstacles = await Promise.all(
    growing.map(({ claim, size, field }) => guardGrowth(claim, size, field, context)),
  );
  const to = [...new Set(growing.map(({ size }) => size))].join(" and ");
  const summary =
    growing.length > 0
      ? `grow ${growing.length} claim(s) to ${to}, restarting nothing`
      : "renew the StatefulSet's claim templates, restarting nothing";
  const due = growing.length > 0 || swaps || observed.swapping;
  const task = growStorage.task(
    { rabbitmqName: observed.rabbitmqName, sizes },
    due ? { impact: "safe", summary } : undefined,
  );
  return { ...decision, task, findings: [...decision.findings, ...obstacles.flat().slice(0, 1)] };
}

export const growStorage = defineProcedure({
  name: "storage",
  input: z.object({ rabbitmqName: namespacedNameSchema, sizes: z.record(z.string(), z.string()) }),
  async run({ rabbitmqName, sizes }, step) {
    const { cluster } = step;
    const refs = refsOf(rabbitmqName);
    await finishSwap(refs.cookie, step);

    for (const [template, size] of Object.entries(sizes)) {
      for (const claim of await claimsOf(cluster, refs.statefulSet, [template])) {
        if (compareQuantities(sizeOf(claim), size) >= 0) continue;
        await cluster.patch(refOf(claim), { spec: { resources: { requests: { storage: size } } } });
        step.did(`asked for ${size} on claim ${claim.metadata.name}`);
      }
    }

    const set: StatefulSet | undefined = await cluster.get(refs.statefulSet);
    const templates = set && claimTemplatesOf(set);
    const behind = templates?.some(
      (each) => compareQuantities(sizeOf(each), sizes[each.metadata?.name ?? ""] ?? "0") < 0,
    );
    if (set && behind) await swap(set, withSizes(templates, sizes), refs.cookie, step);
  },
});
