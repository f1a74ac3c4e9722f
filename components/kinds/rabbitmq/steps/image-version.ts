/** Asks an image which RabbitMQ it holds. */
import type { V1ContainerStateTerminated, V1Pod } from "@kubernetes/client-node";
import { HoldfastError } from "../../../core/findings.ts";
import { refOf, type Rendered } from "../../../core/objects.ts";
import type { Step } from "../../../core/procedure.ts";
import { blockerOf, type Pod } from "../../../kubernetes/workloads/pods.ts";
import { imageIn } from "../observe/index.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import { formatVersion, parseVersion, type Version } from "../version.ts";

/** `wanted` is from `renderVersionPod`. It is gone again afterwards. */
export async function learnVersion(wanted: Rendered<V1Pod>, step: Step): Promise<Version> {
  const { cluster } = step;
  const ref = refOf(wanted);
  const image = imageIn(wanted.spec);
  const failed = (why: string) =>
    new HoldfastError(`No pod was restarted, since ${why}. Correct the image, or give it a tag with its version.`);

  // One that a killed run left may be of another image.
  await cluster.delete(ref);
  await step.waitFor(async () => ((await cluster.get(ref)) ? `pod ${ref.name} is stopping` : undefined));
  // The brokers' account may bring pull secrets, but a cluster that is returning does not have it yet.
  const account = { ...ref, kind: "ServiceAccount", name: wanted.spec?.serviceAccountName ?? "default" };
  const spec = { ...wanted.spec, serviceAccountName: (await cluster.get(account))?.metadata.name };
  await cluster.create({ ...wanted, spec });
  step.did(`started pod ${ref.name}, which has no data`);

  let ending: V1ContainerStateTerminated | undefined;
  try {
    await step.waitFor(async () => {
      const pod: Pod | undefined = await cluster.get(ref);
      if (!pod) throw failed(`pod ${ref.name} was deleted before it told the version of ${image}`);
      ending = pod.status?.containerStatuses?.find(({ name }) => name === BROKER_CONTAINER)?.state?.terminated;
      const blocker = ending ? undefined : (blockerOf(pod) ?? { message: `pod ${ref.name} is running` });
      if (blocker?.hopeless) throw failed(blocker.message);
      return blocker?.message;
    });
  } finally {
    await cluster.delete(ref);
  }
  const said = ending?.message?.trim().split("\n").at(-1) ?? "";
  const version = ending?.exitCode === 0 ? parseVersion(said) : undefined;
  if (!version)
    throw failed(`\`rabbitmqctl version\` in ${image} gave no version (${said.slice(0, 200) || ending?.reason})`);
  step.note(`${image} holds RabbitMQ ${formatVersion(version)}.`);
  return version;
}
