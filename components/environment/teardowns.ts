/** Asks each teardown that is about to run what it would do. A removed manifest has left nothing else to ask. */
import { conceal, withoutConcealedIn } from "../core/concealed.ts";
import { HoldfastError } from "../core/findings.ts";
import type { Effect } from "../core/impact.ts";
import { clusterOfId } from "../core/names.ts";
import { connect } from "../kubernetes/client/connect.ts";
import { type StoredResource, unwrap } from "../runtime/state.ts";
import { jobSchema } from "../runtime/steps/input.ts";
import { COMMAND_TYPE } from "../runtime/urns.ts";
import { clusterNamed } from "./clusters.ts";
import type { Subject } from "./load.ts";
import { findProcedure } from "./procedures.ts";

/** By URN. Their inputs must be decrypted. */
export async function effectsOf(doomed: StoredResource[], subject: Subject): Promise<Map<string, Effect>> {
  const effects = new Map<string, Effect>();
  const jobs = doomed.flatMap(({ urn, type, inputs, retainOnDelete }) =>
    type === COMMAND_TYPE && inputs.delete && !retainOnDelete
      ? { urn, job: jobSchema.parse(JSON.parse(String(unwrap(inputs.stdin)))) }
      : [],
  );
  await Promise.all(
    jobs.map(async ({ urn, job }) => {
      const procedure = await findProcedure(job);
      const cluster = clusterOfId(job.owner);
      const client = await (cluster in subject.settings.clusters
        ? clusterNamed(subject, cluster)
        : connect(job.connection));
      const alongside = {
        manifests: subject.entries.flatMap((entry) => (entry.cluster === cluster ? entry.manifest : [])),
        teardowns: jobs.flatMap((other) => (clusterOfId(other.job.owner) === cluster ? other.job : [])),
      };
      const effect = await procedure.effect?.(job.input, client, alongside).catch(unknownEffect);
      conceal(job.concealed ?? []);
      if (effect) effects.set(urn, withoutConcealedIn(effect, "summary", "stake", "unapproved"));
    }),
  );
  return effects;
}

function unknownEffect(error: unknown): Effect {
  if (!(error instanceof HoldfastError)) throw error;
  return { impact: "destructive", summary: "remove it, though what it holds is unknown", stake: error.message };
}
