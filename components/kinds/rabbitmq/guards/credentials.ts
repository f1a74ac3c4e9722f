/** Which credentials a cluster gets. They are generated once; after that the live Secret wins. */
import { fieldOfOption, optionOf } from "../../../core/annotations.ts";
import { type Finding, refusal, warning } from "../../../core/findings.ts";
import { valuesOf } from "../../../core/secrets.ts";
import type { ComingSecret } from "../../../kubernetes/objects/from-config.ts";
import { isReady } from "../../../kubernetes/workloads/pods.ts";
import { newPassword, newUsername } from "../credentials.ts";
import { refsOf } from "../names.ts";
import type { Observed } from "../observe/index.ts";
import { configuredUser, ownsDefaultUser } from "../render/index.ts";
import { COOKIE_KEY, DEFAULT_USER_FILE, type User } from "../render/secrets.ts";
import type { RabbitmqManifest } from "../schema/index.ts";

export const ROTATE = "rotate-password";
const CONFIG = ["spec", "rabbitmq", "additionalConfig"];

export interface UserDecision {
  user: User;
  /** Why the broker must be told, if it must. */
  change?: string;
  findings: Finding[];
}

export function parseUserFile(text = ""): Partial<User> {
  const valueOf = (key: string) => new RegExp(`^${key}\\s*=\\s*(.+?)\\s*$`, "m").exec(text)?.[1];
  return { username: valueOf("default_user"), password: valueOf("default_pass") };
}

export function storedUserOf({ defaultUser }: Pick<Observed, "defaultUser">): Partial<User> {
  const values = valuesOf(defaultUser);
  const inFile = parseUserFile(values[DEFAULT_USER_FILE]);
  return { username: values.username || inFile.username, password: values.password || inFile.password };
}

/** `mounted` is what a running pod was started with, read only when the Secret has lost it. */
export function decideUser(
  manifest: RabbitmqManifest,
  observed: Observed,
  mounted: Partial<User>,
  adopting: boolean,
): UserDecision {
  const { checkpoint, fresh, pods } = observed;
  const configured = configuredUser(manifest);
  const stored = storedUserOf(observed);
  const rotation = optionOf(manifest, ROTATE);
  const known = stored.username ?? mounted.username ?? checkpoint.username;
  // A pod keeps the file that it started with, so after a rotation that holds a password that was given up.
  const kept = stored.password ?? (checkpoint.rotation === undefined ? mounted.password : undefined);

  if (fresh || !ownsDefaultUser(manifest)) {
    const user = { username: known ?? newUsername(), password: kept ?? newPassword(), ...configured };
    return { user, findings: [] };
  }

  const username = known ?? configured.username ?? newUsername();
  const user = { username, password: kept ?? configured.password ?? newPassword() };
  if (configured.username !== undefined && configured.username !== username) {
    const fix = "Put default_user back, and add the other user with a User manifest.";
    return { user, findings: [refusal(CONFIG, "default_user is not the user that the brokers were made with.", fix)] };
  }

  const edited = configured.password !== undefined && configured.password !== user.password;
  const rotates = rotation !== undefined && rotation !== checkpoint.rotation;
  if ((edited || rotates) && adopting) {
    const message = "The manifest asks for another password than the Secret has. Adoption leaves it as it is.";
    return { user, findings: [warning(edited ? CONFIG : fieldOfOption(ROTATE), message, "The next `up` changes it.")] };
  }
  if (edited || rotates) {
    const message = "No broker is ready, so the password cannot be changed in the broker and the Secret together.";
    const unready = refusal(edited ? CONFIG : fieldOfOption(ROTATE), message, "Make this change once one is.");
    return {
      user: { username, password: configured.password ?? newPassword() },
      change: "change the default user's password, in the broker and its Secret",
      findings: pods.some(isReady) ? [] : [unready],
    };
  }

  const inFile = parseUserFile(valuesOf(observed.defaultUser)[DEFAULT_USER_FILE]).password;
  const inDoubt =
    checkpoint.passwordPending || !stored.password || (!adopting && inFile !== undefined && inFile !== stored.password);
  return { user, change: inDoubt ? "give the broker the password that its Secret will hold" : undefined, findings: [] };
}

/** For a cookie's Secret that the user keeps. */
export function guardOwnCookie(
  { values, fromConfig }: ComingSecret,
  { cookie, pods, rabbitmqName }: Observed,
): Finding[] {
  const [name, wanted, used] = [refsOf(rabbitmqName).cookie.name, values[COOKIE_KEY], valuesOf(cookie)[COOKIE_KEY]];
  if (!wanted && !fromConfig.includes(COOKIE_KEY))
    return [refusal([], `The Secret ${name} has no ${COOKIE_KEY}, or does not exist yet.`, "Add that key.")];
  const message = `The Secret ${name} gets another cookie, with which a restarted node could not join the others.`;
  return used && used !== wanted && pods.length > 1
    ? [refusal([], message, "Put it back, or scale to zero first.")]
    : [];
}
