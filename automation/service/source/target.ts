/** Which revision an environment is to run. */
import { readSettings, type Settings, settingsFileOf } from "../../../components/environment/settings.ts";
import type { Context } from "../context.ts";
import type { Proof } from "../status/view.ts";
import { provenAt, revisionToTake } from "./follow.ts";
import type { Revision } from "./source.ts";

export interface Target {
  /** Undefined if there is none that it may have a pass on. */
  revision?: Revision;
  taken?: Proof;
  /** Why it is not the newest one, and when waiting alone will change that. */
  waitsFor?: string;
  lookAgainAt?: number;
}

export async function settingsAt({ root }: Revision, environment: string): Promise<Settings | undefined> {
  return (await readSettings(settingsFileOf(root, environment))).settings;
}

/** `follow` is from the newest settings that could be read. */
export async function targetOf(
  environment: string,
  follow: Settings["follow"],
  before: Proof | undefined,
  { source, recordsOf }: Pick<Context, "source" | "recordsOf">,
): Promise<Target> {
  const { head } = source;
  if (!follow) return { revision: head };
  const leader = recordsOf(follow.environment);
  const proofs = leader?.view?.proofs ?? [];
  const taken = revisionToTake(proofs, follow.after, before, Date.now());
  const opened = taken && (await source.open(taken.revision));
  const revision = opened?.environments.has(environment) ? opened : undefined;
  if (revision?.id === head.id) return { revision, taken };

  const at = provenAt(proofs, follow.after);
  const lookAgainAt = at !== undefined && at > Date.now() ? at : undefined;
  const isSoaking = lookAgainAt && proofs.at(-1)?.revision === head.id;
  const standing = !leader
    ? "is not served here"
    : isSoaking
      ? `is healthy on it, and will have been for long enough at ${new Date(lookAgainAt).toISOString()}`
      : `is ${leader.view?.state === "Converged" ? "not healthy on it yet" : (leader.view?.state ?? "Starting")}`;
  const waitsFor =
    `It keeps ${taken ? `revision ${taken.revision}` : "what it has"} until ${head.id} has been healthy in ` +
    `${follow.environment} for ${follow.after / 1_000} s. ${follow.environment} ${standing}.`;
  return { revision, taken, waitsFor, lookAgainAt };
}
