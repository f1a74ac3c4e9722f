/** An environment's state in a word and a sentence, and its history. Pure. */
import { isEqual } from "es-toolkit/predicate";
import { count } from "../words.ts";
import type { HistoryEntry, ManifestView, View } from "./view.ts";

const MOST_ENTRIES = 100;
export const MOST_LINES = 60;

export type Ending = Required<Pick<HistoryEntry, "result" | "message">>;

export function isWell({ health = "" }: Pick<ManifestView, "health">): boolean {
  return health === "Healthy" || health.startsWith("WaitingFor");
}

/** The first of these that holds. `waitsFor` is what keeps a follower from the newest revision. */
export function stateOf(view: View, last: Ending | undefined, waitsFor?: string): Pick<View, "state" | "message"> {
  const { paused, held, manifests, counts } = view;
  if (paused)
    return { state: "Paused", message: `Paused by ${paused.by}${paused.reason ? `: ${paused.reason}` : "."}` };
  if (last?.result === "invalid") {
    return { state: "Invalid", message: `What was last applied keeps running.\n${last.message}` };
  }
  if (last?.result === "failed") return { state: "Failed", message: last.message };
  if (last?.result === "waiting") return { state: "Waiting", message: last.message };
  const changed = count(held?.manifests.length ?? 0, "manifest");
  if (held?.approvable) {
    const window = held.opensAt ? `, or for the maintenance window at ${held.opensAt}` : "";
    return { state: "Held", message: `Plan ${held.id} changes ${changed}, and waits for approval${window}.` };
  }
  const sick = manifests.find(({ health }) => health === "Unhealthy");
  if (sick) return { state: "Unhealthy", message: `${sick.label}: ${sick.summary}` };
  const [first] = view.drift;
  if (first) {
    const fields = first.fields.map(({ path }) => path).slice(0, 3);
    const what = first.what === "deleted" ? "was deleted" : `differs in ${fields.join(", ")}`;
    const more = counts.drifted > 1 ? `, and ${count(counts.drifted - 1, "more object")} drifted` : "";
    const fight = first.fight ? ` ${first.fight.manager ?? "Something"} keeps changing it back.` : "";
    return { state: "Drifted", message: `${first.object} ${what}${more}.${fight}` };
  }
  if (held) return { state: "Drifted", message: `A pass would change ${changed}, but the policy is \`report\`.` };
  const behind = manifests.find(({ sync }) => sync === "Held");
  if (behind) return { state: "Waiting", message: `${behind.label}: ${behind.problem}` };
  if (waitsFor) return { state: "Waiting", message: waitsFor };
  if (!last) return { state: "Starting", message: "It has had no pass yet." };
  return { state: "Converged", message: `${counts.healthy} of ${count(counts.manifests, "manifest")} healthy.` };
}

/** Newest first. Quiet passes and bursts of repairs must not push out who approved what. */
export function withEntry(history: HistoryEntry[], entry: HistoryEntry): HistoryEntry[] {
  const [latest, ...rest] = history;
  const essence = ({ type, result, message, by, lines }: HistoryEntry) => [type, result, message, by, lines];
  const isBurst =
    latest?.type === "repair" && entry.type === "repair" && Date.parse(entry.at) - Date.parse(latest.at) < 60_000;
  if (isBurst) {
    const times = latest.times + 1;
    const lines = [...latest.lines, ...entry.lines].slice(-MOST_LINES);
    return [{ ...entry, times, lines, message: `Put back ${count(times, "object")}.` }, ...rest];
  }
  if (latest?.type === "pass" && isEqual(essence(latest), essence(entry)))
    return [{ ...entry, times: latest.times + 1 }, ...rest];
  return [entry, ...history].slice(0, MOST_ENTRIES);
}
