import type { V1StatefulSet } from "@kubernetes/client-node";
import type { Finding } from "../../../core/findings.ts";
import type { Context } from "../../../core/kind.ts";
import type { Rendered } from "../../../core/objects.ts";
import type { Child, Task } from "../../../core/parts.ts";
import type { Observed } from "../observe/index.ts";
import type { NodeStatuses } from "../observe/nodes.ts";
import type { RabbitmqManifest } from "../schema/index.ts";

/** What each step is given to decide whether it is due, and whether it may run. */
export interface Situation {
  manifest: RabbitmqManifest;
  observed: Observed;
  context: Context;
  /** Runs a command in every pod, once, so it is only for a change that needs the answer. */
  statuses(): Promise<NodeStatuses>;
}

/** The StatefulSet as it is to be applied. */
export type PlannedSet = Child & { object: Rendered<V1StatefulSet>; restarts: string[] };

export interface Proposal {
  task: Task;
  findings: Finding[];
}
