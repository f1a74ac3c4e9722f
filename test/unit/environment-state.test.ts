/** An environment's state, and what an approval is answered with. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { Held } from "../../automation/plan/detail.ts";
import { type Facts, stateOf } from "../../automation/plan/environment-state.ts";
import { approvalAfter } from "../../automation/service/status/approval.ts";
import type { PassResult } from "../../automation/service/workers/jobs.ts";
import type { Live } from "../../components/core/objects.ts";
import { healthOf } from "../../components/kinds/plain/health.ts";
import type { Pod } from "../../components/kubernetes/workloads/pods.ts";
import { PAUSE_TAG, pauseIn, tagOf } from "../../components/runtime/pause.ts";

const AT = "2026-01-01T00:00:00.000Z";
const held = { id: "p", approvable: true, manifests: [{ id: "a" }], others: [] } as unknown as Held;
const approval = { plan: "p", by: "on-call", at: AT, state: "waiting" as const };
const factsOf = (healths: (string | undefined)[], more: Partial<Facts> = {}): Facts => ({
  manifests: healths.map((health, index) => ({ id: `${index}`, label: "m", cluster: "c", sync: "Applied", health })),
  drift: [],
  last: { result: "converged", message: "" },
  ...more,
});

test("it is Converged only when every manifest was seen healthy, and a loss shows through everything", async () => {
  const healths = fc.array(
    fc.constantFrom("Healthy", "Healthy", "Progressing", "Unhealthy", "WaitingForSetup", "Lost", undefined),
    { maxLength: 3 },
  );
  const more = fc.constantFrom<Partial<Facts>>(
    {},
    {},
    { held },
    { paused: { by: "a", at: AT } },
    { last: { result: "failed", message: "" } },
  );
  const property = fc.property(healths, more, (all, rest) => {
    const { state } = stateOf(factsOf(all, rest));
    expect(state === "Converged").toBe(Object.keys(rest).length === 0 && all.every((each) => each === "Healthy"));
    expect(state === "Lost").toBe(all.includes("Lost"));
  });
  await fc.assert(property, { seed: 16, numRuns: 500 });
});

test("a plan that was approved no longer waits for approval, unless that came to nothing", () => {
  const said = (state: "waiting" | "applying" | "dropped") =>
    stateOf(factsOf([], { held, approval: { ...approval, state } })).message;
  expect([said("waiting"), said("applying"), said("dropped")]).toEqual([
    expect.stringContaining("is being checked again"),
    expect.stringContaining("is being applied"),
    expect.stringContaining("waits for approval"),
  ]);
});

test.for([
  ["waiting", undefined],
  ["dropped", { wasApproved: false, applied: [] }],
  ["failed", { wasApproved: true, applied: ["other"] }],
  ["applied", { wasApproved: true, applied: ["a"] }],
] as const)("an approval ends as %s", ([state, planned]) => {
  expect(approvalAfter(approval, { message: "why", planned } as unknown as PassResult, held).state).toBe(state);
});

test("a pause fits its tag whatever its reason", () => {
  const text = tagOf({ by: "ü".repeat(100), at: AT, paused: true, reason: '🔥"'.repeat(66) });
  expect([Buffer.byteLength(text) <= 256, pauseIn({ [PAUSE_TAG]: text })]).toMatchObject([
    true,
    { at: AT, paused: true },
  ]);
});

const waiting = (reason: string) =>
  ({
    metadata: { name: "p" },
    status: { phase: "Pending", containerStatuses: [{ image: "i", state: { waiting: { reason } } }] },
  }) as Pod;
const workload = (kind: string, conditions: object[] = []) =>
  ({
    apiVersion: kind === "Job" ? "batch/v1" : "apps/v1",
    kind,
    metadata: { generation: 1 },
    spec: { replicas: 1 },
    status: { observedGeneration: 1, conditions },
  }) as unknown as Live;

test.for([
  ["cannot get the image", workload("Deployment"), "ErrImagePull"],
  ["cannot get the image", workload("Job"), "ImagePullBackOff"],
  ["past its progress deadline", workload("Deployment", [{ reason: "ProgressDeadlineExceeded" }]), "ContainerCreating"],
] as const)("a workload is unhealthy if it says: %s", ([summary, live, reason]) => {
  expect(healthOf(live, [waiting(reason)])).toMatchObject({
    state: "Unhealthy",
    summary: expect.stringContaining(summary),
  });
});
