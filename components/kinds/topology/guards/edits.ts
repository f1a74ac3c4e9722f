/** The other edits of a plan, as the judging of one needs them. Pure. */
import { isOn } from "../../../core/annotations.ts";
import { digestOf } from "../../../core/compare.ts";
import type { Manifest } from "../../../core/format.ts";
import type { Address } from "../address.ts";
import { type BrokerName, brokerNameOf, labelOfBroker } from "../broker-name.ts";
import type { Description, Edit } from "../description.ts";
import { API_VERSION, type BaseSpec, type TopologyManifest } from "../schema.ts";

export function isRemovedBy(edits: Edit[]): (address: Address) => boolean {
  const removed = new Set(edits.flatMap(({ address, settings }) => (settings ? [] : digestOf(address))));
  return (address) => removed.has(digestOf(address));
}

/** What the manifests of a `sweeping` kind want of one cluster. Those of any other kind do not bear on each other. */
export function editsAmong<Spec extends BaseSpec>(
  description: Description<Spec>,
  rabbitmqName: BrokerName,
  all: readonly Manifest[],
): Edit[] {
  return (description.sweeping ? all : [])
    .filter((each): each is TopologyManifest<Spec> => each.apiVersion === API_VERSION && each.kind === description.kind)
    .filter((each) => !isOn(each, "unchecked") && labelOfBroker(brokerNameOf(each)) === labelOfBroker(rabbitmqName))
    .map((each) => ({ address: description.address(each)!, settings: description.settings(each.spec) }));
}
