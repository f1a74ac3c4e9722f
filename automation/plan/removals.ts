/** Asks the live clusters what each deletion of a plan would cost. */
import { HoldfastError } from "../../components/core/findings.ts";
import type { Effect } from "../../components/core/impact.ts";
import { clusterOfId } from "../../components/core/names.ts";
import { stackOf } from "../../components/environment/clusters.ts";
import type { Subject } from "../../components/environment/load.ts";
import { effectsOf } from "../../components/environment/teardowns.ts";
import { destructive, isAccessory, type Loss, SAFE } from "../../components/kubernetes/objects/losses.ts";
import { lossOfDeletingLive } from "../../components/kubernetes/objects/use.ts";
import { takeLastLook } from "../../components/runtime/spare.ts";
import { objectOf, type State, type StoredResource } from "../../components/runtime/state.ts";
import { manifestOf } from "../../components/runtime/urns.ts";
import type { ResourceOp } from "../pulumi/events.ts";

export interface Removals {
  /** By URN, what each teardown would do. */
  effects: Map<string, Effect>;
  /** By URN, what deleting each object costs. */
  losses: Map<string, Loss>;
  /** By id, why a manifest's resources only leave state. */
  spared: Map<string, string>;
}

/** The resources of manifests that these steps take out of state. */
export function doomedBy(ops: ResourceOp[], { resources }: State): StoredResource[] {
  return ops.flatMap(({ urn, operation }) => (operation === "delete" && manifestOf(urn) && resources.get(urn)) || []);
}

/** The teardowns in `state` must be decrypted. */
export async function reviewRemovals(
  ops: ResourceOp[],
  state: State,
  subject: Subject,
  project: string,
): Promise<Removals> {
  const stack = stackOf(subject, project);
  const doomed = doomedBy(ops, state);
  const { spared, unknown, live } = await takeLastLook(doomed, stack);
  const present = new Set(subject.entries.map(({ id }) => id));

  async function lossOf({ urn, operation }: ResourceOp): Promise<Loss | undefined> {
    const [id, stored] = [manifestOf(urn), state.resources.get(urn)];
    const ref = stored && objectOf(stored);
    if (!id || !ref || (operation !== "delete" && operation !== "replace")) return undefined;
    if (unknown.has(id)) return destructive(`it cannot be read: ${unknown.get(id)}`);
    if (operation === "delete" && present.has(id) && isAccessory(ref)) return SAFE;
    const cluster = await stack.clusterNamed(clusterOfId(id));
    const object = operation === "delete" ? live.get(urn) : await cluster.get(ref);
    return object && lossOfDeletingLive(object, cluster);
  }
  const losses = new Map<string, Loss>();
  await Promise.all(
    ops.map(async (op) => {
      const loss = await lossOf(op).catch((error: unknown) => destructive(`it cannot be read: ${messageOf(error)}`));
      if (loss) losses.set(op.urn, loss);
    }),
  );
  const running = doomed.filter(({ urn }) => !spared.has(manifestOf(urn)!));
  return { effects: await effectsOf(running, subject), losses, spared };
}

function messageOf(error: unknown): string {
  if (!(error instanceof HoldfastError)) throw error;
  return error.message;
}
