import type { V1StatefulSet } from "@kubernetes/client-node";
import type { Finding } from "../../../core/findings.ts";
import type { Child, Context, Task } from "../../../core/kind.ts";
import type { Rendered } from "../../../core/objects.ts";
import type { Observed } from "../observe/index.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import type { Survey } from "../observe/nodes.ts";

/** What each step is given to decide whether it is due, and whether it may run. */
export interface Situation {
  manifest: RabbitmqManifest;
  observed: Observed;
  context: Context;
  /** Runs a command in every pod, once, so it is only for a change that needs the answer. */
  survey(): Promise<Survey>;
}

/** The StatefulSet as it is to be applied. */
export type PlannedSet = Child & { object: Rendered<V1StatefulSet>; restarts: string[] };

export interface Proposal {
  task: Task;
  findings: Finding[];
}
