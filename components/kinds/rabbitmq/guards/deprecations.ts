/** A node refuses to start while a feature is in use that its series has dropped, and there is then no way back. Pure. */
import { type Finding, refusal } from "../../../core/findings.ts";
import { type Definitions, labelOfQueue, type QueueInfo } from "../broker.ts";
import { listed } from "../observe/nodes.ts";
import { parseIni } from "../render/ini.ts";
import { formatVersion, isBefore, type Version } from "../version.ts";

const FIELD = ["spec", "image"];
export const PERMIT_TRANSIENT = "deprecated_features.permit.transient_nonexcl_queues";
const [WITHOUT_MIRRORS, WITHOUT_TRANSIENT] = [
  { major: 4, minor: 0 },
  { major: 4, minor: 3 },
];

export interface Usage {
  definitions(): Promise<Pick<Definitions, "policies" | "parameters">>;
  queues(): Promise<QueueInfo[]>;
}

export function permitsTransientQueues(additionalConfig = ""): boolean {
  return parseIni(additionalConfig).entries.findLast(({ key }) => key === PERMIT_TRANSIENT)?.value === "true";
}

export function deniesTransientQueues(version: Version | undefined): boolean {
  return !!version && !isBefore(version, WITHOUT_TRANSIENT);
}

export async function guardDeprecations(
  { ran, permitsTransient }: { ran: Version[]; permitsTransient?: boolean },
  to: Version,
  broker: Usage,
): Promise<Finding[]> {
  const crosses = (line: Version) => !isBefore(to, line) && ran.some((from) => isBefore(from, line));
  const target = `RabbitMQ ${formatVersion(to)}`;
  if (crosses(WITHOUT_MIRRORS)) {
    const { policies, parameters } = await broker.definitions();
    const mirroring = [
      ...policies.filter(({ definition }) => "ha-mode" in definition),
      ...parameters.filter(({ mirrors }) => mirrors),
    ];
    const message = `${target} has no mirrored queues, and does not start while a policy has ha-mode: ${listed(mirroring.map(({ name }) => JSON.stringify(name)))}.`;
    if (mirroring.length > 0)
      return [
        refusal(FIELD, message, "Move those queues to quorum queues, and take the ha- keys out of every policy first."),
      ];
  }
  if (!crosses(WITHOUT_TRANSIENT) || permitsTransient) return [];
  const transient = (await broker.queues()).filter(({ durable, exclusive }) => durable === false && !exclusive);
  const message = `${target} refuses queues that are neither durable nor exclusive, and clients use ${listed(transient.map(labelOfQueue))}.`;
  const fix = `Make them durable, or add "${PERMIT_TRANSIENT} = true" to additionalConfig and apply that first.`;
  return transient.length > 0 ? [refusal(FIELD, message, fix)] : [];
}
