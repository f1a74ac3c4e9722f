/** What a kind must provide. Everything outside its folder works through these shapes alone. */
import type * as pulumi from "@pulumi/pulumi";
import type { Option } from "./annotations.ts";
import type { Backups, FormerSchedule } from "./backups.ts";
import type { Cluster } from "../kubernetes/client/cluster.ts";
import type { Difference } from "./compare.ts";
import type { FieldPath, Finding } from "./findings.ts";
import type { Format, Manifest } from "./format.ts";
import type { KubeObject, Live, ObjectRef } from "./objects.ts";
import type { Procedure } from "./procedure.ts";
import type { Right } from "./rights.ts";

export interface Kind<M extends Manifest = Manifest> extends Format<M> {
  /** The component's Pulumi type token. Part of stored state: a change needs an alias. */
  type: string;
  /** Its `holdfast.dev/` annotations, beyond the common ones. */
  options?: Record<string, Option>;
  /** The operator's own way of pausing, if it has one. */
  paused?(manifest: M): boolean;
  /** Labels and annotations that `export` leaves out: the operator's own notes, and what was set to stop it. */
  notExported?: string[];
  /** Settings of another Pulumi provider that it reads, such as `gcp:credentials`. */
  settings?: string[];
  /** What its guards and steps do beyond applying its objects. */
  rights?: Right[];
  /** What its health depends on, beyond its own objects and their pods and claims. */
  selections?(manifest: M, all: readonly Manifest[]): Selection[];
  /** The half that talks to clusters, loaded on demand so that `validate` stays quick. */
  load(): Promise<Behaviour<M>>;
}

export interface Behaviour<M extends Manifest = Manifest> {
  /** Reads live and says what should exist and what must be done. Writes nothing. `owner` is from `ownerFor`. */
  assess(manifest: M, context: Context, owner: string): Promise<Assessment>;
  health(manifest: M, cluster: Cluster, around: Surroundings): Promise<Health>;
  procedures?: Procedure[];
  /** What holds its data, beyond the claims among its objects. */
  holders?(manifest: M, cluster: Cluster, around: Surroundings): Promise<Holders>;
  /** For a kind that makes backups: what `holdfast backup` does with one of its manifests. */
  backups?(manifest: M, cluster: Cluster, around: Surroundings): Backups;
  /** The same kind's way to the backups in a namespace that none of the environment's manifests takes for its own. */
  formerSchedules?(namespace: string, cluster: Cluster, around: Surroundings): Promise<FormerSchedule[]>;
  /** For a kind that lives outside Kubernetes: manifests of what is at a place there. */
  exportFrom?(place: string, request: ExportRequest): Promise<KubeObject[]>;
}

/** By the key of each claim, database or index: its uid, or nothing if it does not exist. */
export type Holders = Record<string, string | undefined>;

/** The objects with these labels. */
export interface Selection {
  apiVersion: string;
  kind: string;
  namespace?: string;
  labels: Record<string, string>;
}

export interface Surroundings {
  /** The environment's manifests. */
  all: readonly Manifest[];
  /** The stack's config. Only a Pulumi program has the encrypted values. */
  config: Record<string, string>;
}

export interface ExportRequest extends Pick<Surroundings, "config"> {
  namespace?: string;
  leftOut(why: string): void;
}

export interface Context extends Surroundings {
  cluster: Cluster;
  /** Like `cluster.get`, but each object is read once in a pass. */
  live<Body = unknown>(ref: ObjectRef): Promise<Live<Body> | undefined>;
  /** The manifest that the environment has for `ref`, with its secret values filled in. */
  declared(ref: ObjectRef): KubeObject | undefined;
  /** True in the preview of a user's own program, which may be about to create anything. */
  openEnded: boolean;
  /** Whether the user asked to take over what exists. */
  adopting: boolean;
  /** For a Job that this stack has made before: the digest of its template then, or "" if that is not known. */
  ranWith?(ref: ObjectRef): string | undefined;
}

export interface Assessment {
  findings: Finding[];
  /** Each phase starts when the one before has finished. Removal runs backwards. */
  phases: Part[][];
}

export type Part = Child | CloudResource | Task | Teardown;

export const IMPACTS = ["safe", "disruptive", "destructive"] as const;
/** `safe` is shown to restart and lose nothing, `disruptive` to restart pods and lose nothing. All else is `destructive`. */
export type Impact = (typeof IMPACTS)[number];

export interface Effect {
  impact: Impact;
  /** A phrase for the plan, such as "grow 3 claims to 15Gi". */
  summary: string;
  /**
   * What may be lost, as the live state shows it: "would discard 45 of 50 messages in orders on RabbitmqCluster shop/bus".
   * Counts belong here and not in `summary`, since an approval outlasts a change of these numbers alone.
   */
  stake?: string;
  /** It deletes messages or backups outright, so plain `pulumi` refuses it too unless it is approved by name. */
  discards?: boolean;
  /** For a teardown that needs approval: what it does without, as when the whole environment is destroyed. */
  unapproved?: string;
}

export interface Child {
  part: "object";
  object: KubeObject;
  /** Outlives its manifest, and is taken back when the manifest returns. */
  retain?: boolean;
  /** May have been made beforehand by someone else. */
  shared?: boolean;
  /** Fields to keep secret, beyond a Secret's data. */
  secrets?: FieldPath[];
  /** Fields that nobody could read, such as a bundled program. A plan gives their digests. */
  opaque?: FieldPath[];
  /** Fields of `spec` that are set at creation, and that Pulumi must therefore never see change. */
  fixed?: Record<string, unknown>;
  /** The pods that applying it restarts. */
  restarts?: string[];
  /** What applying it now costs, beyond those restarts. */
  effect?: Effect;
  /** It holds only holdfast's own notes, so plans do not list its changes. */
  bookkeeping?: boolean;
}

/** Something outside Kubernetes. Its kind has compared it with the manifest, and declares it. */
export interface CloudResource {
  part: "resource";
  /** `<what it is>/<its name there>`. Part of its Pulumi name. */
  key: string;
  exists: boolean;
  /** It may exist without being in state. */
  reclaimable: boolean;
  /** What applying it changes. `drift` marks what someone else changed. No value is secret. */
  unmet: (Difference & { drift: boolean })[];
  /** What applying it costs, unless that is safe. */
  effect?: Effect;
  /** Its provider in an environment. In a user's own program it inherits theirs. */
  provider: ProviderMaker;
  declare(name: string, opts: pulumi.CustomResourceOptions): pulumi.Resource;
}

export type ProviderMaker = (opts: pulumi.ResourceOptions) => pulumi.ProviderResource;

/** A procedure that runs in this pass if, and only if, it is `due`. What is due follows from the cluster alone. */
export interface Task {
  part: "task";
  procedure: string;
  input: unknown;
  due?: Effect;
  /** Tells apart the tasks of one procedure. */
  key?: string;
  /** The input holds a secret. */
  secret?: boolean;
  /** For the wait before a stage: how long the earlier ones must stay healthy. It comes on top of its limit. */
  soakMs?: number;
}

/** A procedure that runs when the manifest is removed, with the input that it was last given. */
export interface Teardown {
  part: "teardown";
  procedure: string;
  input: unknown;
  /** Names what it removes, if an edit can point the manifest at something else. It then runs for the former key. */
  key?: string;
  /** The manifest or component of this stack that had `key` until now. Its teardown moves here and does not run. */
  formerMaker?: string;
}

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  /** One of a fixed, documented list. */
  reason: string;
  message: string;
}

export interface Health {
  /** `Progressing` may become `Healthy` by waiting. `Unhealthy` needs a person, as does, by design, `WaitingFor…`. */
  state: "Healthy" | "Progressing" | "Unhealthy" | "Lost" | `WaitingFor${string}`;
  /** A pass has something to do about it, which no watch would show. */
  needsPass?: boolean;
  /** It has come to an end, and nothing is left to say how. What was last seen of it still holds. */
  isOver?: boolean;
  /** One line: what it is waiting for or suffering from, or how it is doing. */
  summary: string;
  conditions: Condition[];
  /** Facts for people and scripts, such as an address. Never a secret. */
  details?: Record<string, string>;
}

export function worstOf(impacts: Impact[]): Impact {
  return IMPACTS.findLast((impact) => impacts.includes(impact)) ?? "safe";
}

/** What the parts are about to do beyond plain writes. */
export function effectsIn(phases: Part[][]): Effect[] {
  return phases
    .flat()
    .flatMap((part) => (part.part === "teardown" ? [] : ((part.part === "task" ? part.due : part.effect) ?? [])));
}

export function condition(type: string, holds: boolean | undefined, reason: string, message = ""): Condition {
  return { type, status: holds === undefined ? "Unknown" : holds ? "True" : "False", reason, message };
}
