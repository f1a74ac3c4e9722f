/** A kind's assessment, completed with the guards that every kind shares. */
import { pick } from "es-toolkit/object";
import { isOn } from "./annotations.ts";
import type { Cluster } from "./cluster.ts";
import { type Difference, unmet } from "./compare.ts";
import { ApiError } from "./errors.ts";
import { type Finding, formatPath, refusal } from "./findings.ts";
import type { Manifest } from "./format.ts";
import type { Assessment, Child, Context, Kind, Part } from "./kind.ts";
import { FIELD_MANAGER } from "./managers.ts";
import { appliedDigestOf, guardOwnership, mark, ownerOf } from "./marks.ts";
import { keyOf, type KubeObject, labelOf, type Live, type ObjectRef, refOf } from "./objects.ts";
import { isWorkload, restartedBy, rollsIfUpdated } from "./restarts.ts";
import { podsOf } from "./statefulsets.ts";

type Spec = Record<string, unknown>;

export interface JudgedChild extends Child {
  exists: boolean;
  /** The digest that it was last applied with. */
  applied?: string;
  /** Where the live object is not what the manifest says. The values may be secret. */
  unmet: Difference[];
  /** The API version that it was last applied in, if that was another. */
  formerApiVersion?: string;
  /** With the fixed fields as they are now: a preview tries the object before any task has changed them. */
  previewAs?: KubeObject;
}
export type JudgedPart = Exclude<Part, Child> | JudgedChild;

export interface Verdict {
  /** A paused manifest's parts are registered only so that Pulumi keeps them. */
  paused: boolean;
  adopting: boolean;
  findings: Finding[];
  phases: JudgedPart[][];
}

export function createContext(cluster: Cluster, rest: Omit<Context, "cluster" | "live">): Context {
  const reads = new Map<string, Promise<Live | undefined>>();
  function live<Body>(ref: ObjectRef) {
    if (!reads.has(keyOf(ref))) reads.set(keyOf(ref), cluster.get(ref));
    return reads.get(keyOf(ref)) as Promise<Live<Body> | undefined>;
  }
  return { cluster, live, ...rest };
}

function isPaused(kind: Kind, manifest: Manifest): boolean {
  return isOn(manifest, "paused") || !!kind.paused?.(manifest);
}

/** `owner` is what `ownerFor` gives. */
export async function judge(kind: Kind, manifest: Manifest, shared: Context, owner: string): Promise<Verdict> {
  const adopting = shared.adopting || (isOn(manifest, "adopt") && (await hasStrangers(kind, manifest, shared, owner)));
  const context = { ...shared, adopting };
  let assessment: Assessment;
  try {
    assessment = await (await kind.load()).assess(manifest, context, owner);
  } catch (error) {
    // Guards try some changes as dry runs. One that the server calls invalid is the manifest's fault.
    if (!(error instanceof ApiError && error.status === 422)) throw error;
    return { paused: false, adopting, findings: [refusal([], error.message, "Correct the manifest.")], phases: [] };
  }
  if (isPaused(kind, manifest)) return freeze(assessment, context, owner);

  const unowned: Finding[] = [];
  async function complete(part: Part): Promise<JudgedPart> {
    if (part.part !== "object") return part;
    const live = await context.live(refOf(part.object));
    const object = withFixedFields(mark(part, owner), part.fixed);
    if (!live) return { ...part, object, exists: false, unmet: [] };
    unowned.push(...guardOwnership(part, live, owner, adopting));
    const previewAs = withFixedFields(object, part.fixed && pick(live.spec as Spec, Object.keys(part.fixed)));
    const gaps = unmet(previewAs, live);
    const rolls = gaps.length > 0 && !part.restarts?.length && isWorkload(object);
    const restarts =
      rolls && (await rollsIfUpdated(context.cluster, object, live))
        ? restartedBy(object, await podsOf(context.cluster, live))
        : part.restarts;
    const applied = live.metadata.managedFields?.find(({ manager }) => manager === FIELD_MANAGER)?.apiVersion;
    const formerApiVersion = applied === object.apiVersion ? undefined : applied;
    return {
      ...part,
      object,
      restarts,
      exists: true,
      applied: appliedDigestOf(live),
      unmet: gaps,
      previewAs,
      formerApiVersion,
    };
  }
  const phases = await Promise.all(assessment.phases.map((parts) => Promise.all(parts.map(complete))));
  // One object that is not ours explains the rest, and makes the kind's own findings beside the point.
  const [first] = unowned.toSorted((a, b) => b.message.localeCompare(a.message));
  const findings = first ? [first] : [...(await guardNamespace(manifest, context)), ...assessment.findings];
  return { paused: false, adopting, findings, phases };
}

/** What the next pass would do, a phrase each. */
export function pendingIn({ phases }: Verdict): string[] {
  return phases.flat().flatMap((part) => {
    if (part.part === "resource") {
      const fields = part.unmet.map(({ path }) => formatPath(path)).join(", ");
      return part.effect?.summary ?? (!part.exists ? "create it" : fields ? `change ${fields}` : []);
    }
    if (part.part !== "object") return (part.part === "task" && part.due?.summary) || [];
    const label = labelOf(refOf(part.object));
    return !part.exists ? `create ${label}` : part.unmet.length > 0 ? `update ${label}` : [];
  });
}

/** Once everything is ours, a leftover `adopt` annotation means nothing. */
async function hasStrangers(kind: Kind, manifest: Manifest, context: Context, owner: string): Promise<boolean> {
  const objects = await Promise.all(kind.render(manifest, context.all).map((object) => context.live(refOf(object))));
  return objects.some((live) => live && ownerOf(live) !== owner);
}

async function guardNamespace({ metadata: { namespace: name } }: Manifest, context: Context): Promise<Finding[]> {
  if (name === undefined || context.openEnded) return [];
  const ref = { apiVersion: "v1", kind: "Namespace", name };
  // Someone whose rights end at a namespace cannot read it, though they can work in it.
  const forbidden = (error: unknown) => (error instanceof ApiError && error.status === 403) || Promise.reject(error);
  if (context.declared(ref) || (await context.live(ref).catch(forbidden))) return [];
  return [refusal(["metadata", "namespace"], `The namespace ${name} does not exist.`, "Add a Namespace manifest.")];
}

/** A program that registers nothing has Pulumi delete everything, so a pause registers exactly what exists. */
async function freeze({ phases, formerChildren = [] }: Assessment, context: Context, owner: string): Promise<Verdict> {
  const present = new Set(phases.flat().flatMap((part) => (part.part === "object" ? keyOf(refOf(part.object)) : [])));
  const former = formerChildren
    .filter((ref) => !present.has(keyOf(ref)))
    .map(({ apiVersion, kind, ...metadata }): Child => {
      const retain = kind === "Secret" || kind === "PersistentVolumeClaim";
      return { part: "object", object: { apiVersion, kind, metadata }, retain };
    });

  async function keep(part: Part): Promise<JudgedPart[]> {
    if (part.part === "resource") return part.exists ? [{ ...part, unmet: [], effect: undefined }] : [];
    if (part.part !== "object") return [part.part === "task" ? { ...part, due: undefined } : part];
    const exists = ownerOf(await context.live(refOf(part.object))) === owner;
    return exists ? [{ ...part, object: mark(part, owner), restarts: [], effect: undefined, exists, unmet: [] }] : [];
  }
  const kept = await Promise.all([former, ...phases].map(async (parts) => (await Promise.all(parts.map(keep))).flat()));
  return { paused: true, adopting: false, findings: [], phases: kept };
}

function withFixedFields(object: KubeObject, fixed: Child["fixed"]): KubeObject {
  return fixed ? { ...object, spec: { ...(object.spec as object), ...fixed } } : object;
}
