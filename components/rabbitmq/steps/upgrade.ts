/** Before any pod gets another image: checks the feature flags, and exports the definitions. */
import { gzipSync } from "node:zlib";
import type { V1StatefulSet } from "@kubernetes/client-node";
import { z } from "zod";
import { type Finding, formatFinding, HoldfastError } from "../../kubernetes/findings.ts";
import type { Rendered } from "../../kubernetes/objects.ts";
import { isReady } from "../../kubernetes/pods.ts";
import { defineProcedure } from "../../kubernetes/procedure.ts";
import { secretRef } from "../../kubernetes/secrets.ts";
import { Broker } from "../broker.ts";
import {
  changesSeries,
  flagProblemOf,
  guardVersion,
  isExcused,
  refuseBlindUpgrade,
  versionsThatRan,
} from "../guards/version.ts";
import { imageIn, runningImageOf } from "../observe.ts";
import { listPods, placeSchema } from "../place.ts";
import { baseLabelsOf } from "../render/metadata.ts";
import type { Proposal, Situation } from "../situation.ts";
import { versionOf } from "../version.ts";

const SECRET_LIMIT_BYTES = 1_000_000;

export async function assessUpgrade(
  { manifest, observed, survey }: Situation,
  desired: Rendered<V1StatefulSet>,
): Promise<Proposal> {
  const image = imageIn(desired.spec?.template.spec) ?? "";
  const changes = image !== (runningImageOf(observed) ?? image);
  const to = versionOf(image);
  const ran = versionsThatRan(observed);
  const guarded = changes && to && !isExcused(manifest, to) ? to : undefined;
  const checkFlags = !!guarded && changesSeries(ran, guarded);

  const findings: Finding[] = guarded ? guardVersion(ran, guarded) : [];
  if (guarded && checkFlags && findings.length === 0) {
    const [node] = await survey();
    const problem = node ? flagProblemOf(node.status, guarded) : refuseBlindUpgrade(guarded);
    if (problem) findings.push(problem);
  }
  const summary = `${checkFlags ? "check the feature flags and " : ""}export the definitions to a Secret, before any restart`;
  const due = changes && observed.pods.some(isReady) ? { impact: "safe" as const, summary } : undefined;
  return { findings, task: prepareUpgrade.task({ place: observed.place, image, checkFlags }, due) };
}

export const prepareUpgrade = defineProcedure({
  name: "upgrade",
  input: z.object({ place: placeSchema, image: z.string(), checkFlags: z.boolean() }),
  async run({ place, image, checkFlags }, step) {
    const { cluster } = step;
    const broker = Broker.among(cluster, await listPods(cluster, place));
    if (!broker) throw new HoldfastError("No broker is ready, so the upgrade was not started.");
    const to = versionOf(image);
    const problem = checkFlags && to && flagProblemOf(await broker.status(), to);
    if (problem) throw new HoldfastError(formatFinding(problem));

    const definitions = await broker.run(["rabbitmqctl", "export_definitions", "--silent", "-"], {
      timeoutMs: step.remainingMs(),
    });
    const { rabbitmq_version: version } = z.object({ rabbitmq_version: z.string() }).parse(JSON.parse(definitions));
    const packed = gzipSync(definitions);
    if (packed.length > SECRET_LIMIT_BYTES) {
      return step.note("The definitions are too large for a Secret, and were not exported.");
    }
    // It is not a Pulumi resource, so that it stays whatever becomes of the manifest.
    const { apiVersion, kind, ...identity } = secretRef(
      place.namespace,
      `${place.name}-definitions-${version.replaceAll(/[^\d.]+/g, "-").replace(/\W$/, "")}`,
    );
    const metadata = { ...identity, labels: baseLabelsOf(place.name) };
    await cluster.apply({ apiVersion, kind, metadata, data: { "definitions.json.gz": packed.toString("base64") } });
    step.did(`exported the definitions to Secret ${identity.name}`);
  },
});
