/** A preview, grouped by manifest. Pure. */
import { groupBy } from "es-toolkit/array";
import type { Entry } from "../components/environment/order.ts";
import { fileProblem, type Problem, problemAt } from "../components/environment/problems.ts";
import type { Report } from "../components/environment/report.ts";
import { type Finding, isRefusal, refusal } from "../components/kubernetes/findings.ts";
import { type Effect, type Impact, worstOf } from "../components/kubernetes/kind.ts";
import { clusterOfId } from "../components/kubernetes/names.ts";
import type { State } from "../components/runtime/state.ts";
import { isInCloud, labelOfId, labelOfName, manifestOf, nameOf } from "../components/runtime/urns.ts";
import { type Change, changeOf } from "./changes.ts";
import { type EngineStep } from "./events.ts";

export interface ManifestPlan {
  id: string;
  label: string;
  file?: string;
  /** `removed` means that its manifest is gone. `skipped` is what an adoption leaves to `up`. */
  state: "unchanged" | "changed" | "removed" | "refused" | "paused" | "skipped";
  impact: Impact;
  changes: Change[];
  problems: Problem[];
  /** How the manifest is understood. */
  notes: string[];
  needs: string[];
  /** The same manifest on the clusters of its earlier stages. */
  earlier: string[];
}

export interface Plan {
  environment: string;
  manifests: ManifestPlan[];
  /** Changes to resources that belong to no manifest, such as those that a user added to the program. */
  others: Change[];
  /** The engine has work that belongs to no manifest, if only to update its own records. */
  hasOtherWork: boolean;
}

export interface Preview {
  environment: string;
  entries: Entry[];
  warnings: Problem[];
  report: Report;
  steps: EngineStep[];
  state: State;
  /** By URN, what each teardown would do. */
  effects: Map<string, Effect>;
  /** By id, why the engine could not preview a manifest. */
  rejections: Map<string, string>;
  /** By name, why a cluster is left out. */
  away: Map<string, string>;
  adopt: boolean;
}

export function buildPlan(preview: Preview): Plan {
  const { "": otherSteps = [], ...stepsById } = groupBy(preview.steps, ({ urn }) => manifestOf(urn) ?? "");
  const present = preview.entries.map((entry) => planEntry(entry, stepsById[entry.id] ?? [], preview));
  const ids = new Set(present.map(({ id }) => id));
  const removed = Object.entries(stepsById)
    .filter(([id]) => !ids.has(id))
    .map(([id, steps]) => planRemoval(id, steps, preview));
  const stranded = [...new Set([...preview.state.resources.keys()].flatMap((urn) => manifestOf(urn) ?? []))].flatMap(
    (id) => {
      const why = ids.has(id) ? undefined : preview.away.get(clusterOfId(id));
      return why ? { ...describe(id, "refused", []), problems: [fileProblem("", why, "It stays in state.")] } : [];
    },
  );
  return {
    environment: preview.environment,
    manifests: [...present, ...removed, ...stranded],
    others: changesOf(otherSteps, preview),
    // A provider that only held manifests use is not registered either, and the engine keeps it for them.
    hasOtherWork: otherSteps.some(
      ({ type, operation }) => operation !== "delete" || !type.startsWith("pulumi:providers:"),
    ),
  };
}

export function hasWork({ state }: ManifestPlan): boolean {
  return state === "changed" || state === "removed";
}

function describe(id: string, state: ManifestPlan["state"], all: Change[]): ManifestPlan {
  const changes = state === "changed" || state === "removed" ? all : [];
  const impact = worstOf(changes.map((change) => change.impact));
  return { id, label: labelOfId(id), state, impact, changes, problems: [], notes: [], needs: [], earlier: [] };
}

/** Taking a cluster out of a placement is as easy as editing a label, so it always needs approval. */
function planRemoval(id: string, steps: EngineStep[], preview: Preview): ManifestPlan {
  const planned = describe(id, preview.adopt ? "skipped" : "removed", changesOf(steps, preview));
  const keyIn = (of: string) => of.slice(of.indexOf("/"));
  const isElsewhere = planned.state === "removed" && preview.entries.some((entry) => keyIn(entry.id) === keyIn(id));
  return isElsewhere
    ? { ...planned, impact: "destructive", notes: [`${clusterOfId(id)} is no longer in its placement`] }
    : planned;
}

function changesOf(steps: EngineStep[], { report, state, effects }: Preview): Change[] {
  return steps.flatMap((step) => {
    const part = report[manifestOf(step.urn) ?? ""]?.parts[nameOf(step.urn)];
    return changeOf(step, { part, stored: state.resources.get(step.urn), effect: effects.get(step.urn) }) ?? [];
  });
}

function planEntry(entry: Entry, unordered: EngineStep[], preview: Preview): ManifestPlan {
  const { id, source, kind, manifest, needs, earlier, cluster } = entry;
  const { findings = [], parts = {}, paused = false, adopting = false } = preview.report[id] ?? {};
  const names = Object.keys(parts);
  const position = ({ urn }: EngineStep) => (nameOf(urn) in parts ? names.indexOf(nameOf(urn)) : names.length);
  const steps = unordered.toSorted((a, b) => position(a) - position(b));
  const changes = changesOf(steps, preview);

  const stranger = steps.find(({ urn, operation }) => {
    const part = parts[nameOf(urn)];
    return operation === "create" && part?.exists && !part.reclaimable && !preview.state.pendingCreates.has(urn);
  });
  const rejection = preview.away.get(cluster) ?? preview.rejections.get(id);
  const all = [...findings, ...(rejection ? [refusal([], rejection, "Nothing of this manifest was changed.")] : [])];
  // The program has checked the object's mark. If state has the rest of its manifest, a step made it, and died.
  const isKnown = () => [...preview.state.resources.keys()].some((urn) => manifestOf(urn) === id);
  if (stranger && !adopting && !isKnown()) {
    const message = `${labelOfName(nameOf(stranger.urn))} exists, but is not in this stack's state.`;
    all.push(refusal([], message, `Run \`holdfast adopt ${preview.environment}\` to take it over.`));
  }
  for (const { urn, paths } of steps.filter(({ type, operation }) => operation === "replace" && isInCloud(type))) {
    const message = `Its provider would replace ${labelOfName(nameOf(urn))}, because of ${paths.join(", ")}.`;
    all.push(refusal([], message, "Undo the change. holdfast never replaces a cloud resource."));
  }
  if (stranger && adopting) all.push(...guardAdoption(changes));

  const isEdit = steps.some(({ operation }) => operation !== "create");
  const state = paused
    ? "paused"
    : all.some(isRefusal)
      ? "refused"
      : preview.adopt && !stranger && isEdit
        ? "skipped"
        : steps.length > 0
          ? "changed"
          : "unchanged";
  const problems = [
    ...preview.warnings.filter(({ file, subject }) => file === source.file && subject === labelOfName(id)),
    ...(state === "skipped" ? [] : all.map((finding) => problemAt(entry, finding))),
  ];
  return {
    ...describe(id, state, changes),
    file: source.file,
    problems,
    notes: kind.describe?.(manifest) ?? [],
    needs,
    earlier,
  };
}

function guardAdoption(changes: Change[]): Finding[] {
  return changes
    .filter(({ action, impact }) => action === "delete" || action === "replace" || impact !== "safe")
    .map(({ action, subject, impact }) =>
      refusal(
        [],
        `Adopting it would also ${action === "run" ? "" : `${action} `}${subject}, which is ${impact}.`,
        "Adopt with a manifest that says what runs now, as `holdfast export` writes it, and make the change afterwards.",
      ),
    );
}
