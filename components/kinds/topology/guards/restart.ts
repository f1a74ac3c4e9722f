/** Whether the pass that applies a cluster's manifest leaves its brokers without the topology that they have now. */
import { isRefusal } from "../../../core/findings.ts";
import type { Context } from "../../../core/kind.ts";
import { ownerOf } from "../../../kubernetes/objects/ownership.ts";
import { judge } from "../../../kubernetes/objects/verdict.ts";
import { isPersistent, rabbitmqKind, type RabbitmqManifest, refsOf } from "../../rabbitmq/api.ts";
import type { BrokerName } from "../broker-name.ts";

/** Each reading of an environment has its own copy of the manifest, which all of that cluster's topology is given. */
const answers = new WeakMap<RabbitmqManifest, Promise<boolean>>();

export async function restartsEmpty(
  declared: RabbitmqManifest,
  rabbitmqName: BrokerName,
  context: Context,
): Promise<boolean> {
  if (isPersistent(declared)) return false;
  if (!answers.has(declared)) answers.set(declared, restarts(declared, rabbitmqName, context));
  return answers.get(declared)!;
}

async function restarts(declared: RabbitmqManifest, rabbitmqName: BrokerName, context: Context): Promise<boolean> {
  const owner = ownerOf(await context.live(refsOf(rabbitmqName).statefulSet));
  if (owner === undefined) return false;
  const { paused, findings, phases } = await judge(rabbitmqKind, declared, context, owner);
  if (paused || findings.some(isRefusal)) return false;
  return phases.flat().some((part) => part.part === "object" && !!part.restarts?.length);
}
