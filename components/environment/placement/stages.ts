/** The wait before a stage. A pass does it between two runs of the engine, and plain `pulumi` as a step. */
import { z } from "zod";
import { HoldfastError } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import type { Health } from "../../core/health.ts";
import { defineProcedure } from "../../core/procedure.ts";
import { KINDS } from "../../kinds/index.ts";
import { plainKind } from "../../kinds/plain/api.ts";
import { connect } from "../../kubernetes/client/connect.ts";
import { connectionSchema } from "../../kubernetes/client/connection.ts";

export type Healths = () => Promise<{ cluster: string; health: Health }[]>;

/** Gives what a stage waits for, each time that it is called. A relapse starts the soak again; a failure ends the wait. */
export function stageBlocker(read: Healths, soakMs: number, now = Date.now): () => Promise<string | undefined> {
  let healthySince: number | undefined;
  return async () => {
    const healths = await read();
    const ailing = healths.filter(({ health }) => health.state !== "Healthy");
    const failed = ailing.find(({ health }) => health.state !== "Progressing");
    if (failed)
      throw new HoldfastError(
        `The rollout stopped, since it is not healthy on ${failed.cluster}: ${failed.health.summary}`,
      );
    healthySince = ailing.length > 0 ? undefined : (healthySince ?? now());
    if (healthySince === undefined)
      return `it is not healthy on ${ailing[0]!.cluster} yet: ${ailing[0]!.health.summary}`;
    return now() - healthySince < soakMs
      ? `it soaks on ${[...new Set(healths.map(({ cluster }) => cluster))].join(", ") || "the earlier stages"} for ${soakMs / 1_000} s`
      : undefined;
  };
}

const earlierSchema = z.object({
  cluster: z.string(),
  connection: connectionSchema,
  manifest: z.custom<Manifest>(),
  all: z.array(z.custom<Manifest>()),
});

export const awaitStage = defineProcedure({
  name: "stage",
  input: z.object({ earlier: z.array(earlierSchema), soakMs: z.number() }),
  async run({ earlier, soakMs }, step) {
    const readers = await Promise.all(
      earlier.map(async ({ cluster, connection, manifest, all }) => {
        const kind =
          KINDS.find((each) => each.kind === manifest.kind && each.apiVersion === manifest.apiVersion) ??
          (plainKind as (typeof KINDS)[number]);
        const [{ health }, api] = await Promise.all([kind.load(), connect(connection)]);
        return async () => ({ cluster, health: await health(manifest, api, { all, config: {} }) });
      }),
    );
    await step.waitFor(stageBlocker(() => Promise.all(readers.map((read) => read())), soakMs));
  },
});
