/** Pods restart for a config change through an annotation that a new or adopted cluster does not have. */
import { digestOf } from "../kubernetes/compare.ts";
import { keepRestartStamps, withTemplateAnnotations } from "../kubernetes/restarts.ts";
import type { Observed } from "./observe.ts";
import { restartDigest } from "./render/config.ts";
import { BROKER_CONTAINER } from "./render/names.ts";
import type { StatefulSet } from "./render/stateful-set.ts";

/** On the StatefulSet: the config that its template was last applied for. */
export const CONFIG_DIGEST = "applied.holdfast.dev/config";
/** On the pod template. */
const RESTARTED_FOR = "applied.holdfast.dev/restarted-for";
const OPERATOR_STAMP = "rabbitmq.com/lastRestartAt";

/** The digest of the config that the pods are meant to be running now. */
export function appliedDigestOf({ current, serverConf }: Observed): string | undefined {
  return current?.metadata.annotations?.[CONFIG_DIGEST] ?? (serverConf?.data && restartDigest(serverConf.data));
}

export function withRestartStamps(desired: StatefulSet, digest: string, observed: Observed): StatefulSet {
  const { current, pods, serverConf } = observed;
  const changed = (!!current || pods.length > 0) && (appliedDigestOf(observed) ?? digest) !== digest;
  const stamp = changed
    ? digest
    : startedOnEditedConfig(digest, observed) && digestOf([digest, serverConf?.metadata.resourceVersion]);
  const stamped = withTemplateAnnotations(desired, stamp ? { [RESTARTED_FOR]: stamp } : {});
  const running = current ? current.spec?.template.metadata : pods.at(-1)?.metadata;
  return keepRestartStamps(stamped, running?.annotations, [RESTARTED_FOR, OPERATOR_STAMP]);
}

/** A broker reads its config once, so repairing a hand edit needs a restart only if one has started since. */
function startedOnEditedConfig(digest: string, { serverConf, pods }: Observed): boolean {
  if (!serverConf || restartDigest(serverConf.data ?? {}) === digest) return false;
  const editedAt = Math.max(
    ...(serverConf.metadata.managedFields ?? []).map(({ time }) => Date.parse(time ?? "") || 0),
  );
  const brokers = pods
    .flatMap(({ status }) => status?.containerStatuses ?? [])
    .filter(({ name }) => name === BROKER_CONTAINER);
  return brokers.some(({ state }) => new Date(state?.running?.startedAt ?? 0).getTime() > editedAt);
}
