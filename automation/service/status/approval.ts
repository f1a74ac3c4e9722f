/** What has become of an approval after a pass that was given it. Pure. */
import type { Held } from "../../plan/detail.ts";
import type { PassResult } from "../workers/jobs.ts";
import type { View } from "./view.ts";

type Approval = NonNullable<View["approval"]>;

/** `held` is the plan that was held before the pass. */
export function approvalAfter(approval: Approval, { message, planned }: PassResult, held: Held | undefined): Approval {
  const { plan } = approval;
  if (!planned) return { ...approval, state: "waiting", message };
  if (!planned.wasApproved) {
    const now = planned.held ? `Plan ${planned.held.id} is held now.` : "None is held now.";
    return {
      ...approval,
      state: "dropped",
      message: `The approval of plan ${plan} was not used, since that is no longer the plan. ${now}`,
    };
  }
  const isDone = !held || held.manifests.every(({ id }) => planned.applied.includes(id));
  return isDone
    ? { ...approval, state: "applied", message: undefined }
    : { ...approval, state: "failed", message: `Plan ${plan} was not applied in full. ${message}` };
}
