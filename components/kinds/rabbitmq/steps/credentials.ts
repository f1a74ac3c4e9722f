/** Keeps the broker and the default user's Secret on one password. */
import { z } from "zod";
import { fieldOfOption, optionOf } from "../../../core/annotations.ts";
import { unanswered } from "../../../core/errors.ts";
import { type Finding, HoldfastError, refusal } from "../../../core/findings.ts";
import { type NamespacedName, namespacedNameSchema } from "../../../core/objects.ts";
import type { Task } from "../../../core/parts.ts";
import { defineProcedure, type Step } from "../../../core/procedure.ts";
import { valuesOf } from "../../../core/secrets.ts";
import { isReady, isRunning, type Pod } from "../../../kubernetes/workloads/pods.ts";
import { Broker } from "../broker.ts";
import { writeCheckpoint } from "../checkpoint.ts";
import { newCookie } from "../credentials.ts";
import { decideUser, parseUserFile, ROTATE, storedUserOf, type UserDecision } from "../guards/credentials.ts";
import type { Situation } from "../guards/situation.ts";
import { refsOf } from "../names.ts";
import { listPods } from "../observe/nodes.ts";
import { configuredUser, ownsDefaultUser } from "../render/index.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import { COOKIE_KEY, type Secret, type User } from "../render/secrets.ts";
import type { RabbitmqManifest } from "../schema/index.ts";

const HOME = "/var/lib/rabbitmq";
const MOUNTED_USER = "/etc/rabbitmq/conf.d/11-default_user.conf";

/** If a Secret was deleted, the running pods still have what it held. A new cookie would lock the next pod out. */
export async function assessCredentials({
  manifest,
  observed,
  context,
}: Situation): Promise<UserDecision & { cookie: string }> {
  const running = observed.pods.find((pod) => isRunning(pod, BROKER_CONTAINER));
  const read = async (path: string) => running && new Broker(context.cluster, running).readFile(path);
  const cookie = valuesOf(observed.cookie)[COOKIE_KEY] || (await read(`${HOME}/${COOKIE_KEY}`)) || newCookie();
  const lost = ownsDefaultUser(manifest) && !storedUserOf(observed).password;
  const mounted = lost ? parseUserFile(await read(MOUNTED_USER).catch(unanswered)) : {};
  const decision = decideUser(manifest, observed, mounted, context.adopting);
  return { ...decision, cookie, findings: [...guardRotation(manifest), ...decision.findings] };
}

function guardRotation(manifest: RabbitmqManifest): Finding[] {
  const generated = ownsDefaultUser(manifest) && !configuredUser(manifest).password;
  if (generated || optionOf(manifest, ROTATE) === undefined) return [];
  const message = "Only a generated password can be rotated, and this one comes from default_pass or a secret backend.";
  return [refusal(fieldOfOption(ROTATE), message, "Change it there, and remove this annotation.")];
}

export function credentialsTask(
  { manifest, observed }: Situation,
  { user, change }: UserDecision,
  secret?: Secret,
): Task {
  const input = {
    rabbitmqName: observed.rabbitmqName,
    user,
    data: secret?.data ?? {},
    rotation: optionOf(manifest, ROTATE),
  };
  return { ...syncCredentials.task(input, change ? { impact: "safe", summary: change } : undefined), secret: true };
}

export const syncCredentials = defineProcedure({
  name: "credentials",
  input: z.object({
    rabbitmqName: namespacedNameSchema,
    user: z.object({ username: z.string(), password: z.string() }),
    /** All of the Secret, since several keys hold the password. */
    data: z.record(z.string(), z.string()),
    rotation: z.string().optional(),
  }),
  async run({ rabbitmqName, user, data, rotation }, step) {
    const { cluster } = step;
    const secret = refsOf(rabbitmqName).defaultUser;
    const [pods, stored] = await Promise.all([listPods(cluster, rabbitmqName), cluster.get(secret)]);
    await writeCheckpoint(cluster, rabbitmqName, { passwordPending: true });
    step.did("noted that the password is being set");
    if (!pods.some(isReady)) {
      // The step after the rollout gives the broker what the Secret holds by then.
      if (!stored || valuesOf(stored).password === user.password) return;
      throw new HoldfastError("No broker is ready, so the password was left as it is.");
    }
    // The two writes follow each other at once. If the run dies between them, the note has the next pass repeat both.
    await setPassword(Broker.among(cluster, pods)!, user);
    if (stored) await cluster.patch(secret, { data });
    step.did("set the password in the broker and the Secret");
    await finishPassword(rabbitmqName, pods, user, step, rotation);
  },
});

/** For a password that could not be set because no broker was running. */
export async function applyStoredPassword(rabbitmqName: NamespacedName, pods: Pod[], step: Step): Promise<void> {
  const { username, password } = storedUserOf({
    defaultUser: await step.cluster.get(refsOf(rabbitmqName).defaultUser),
  });
  if (!username || !password) return writeCheckpoint(step.cluster, rabbitmqName, { passwordPending: null });
  await setPassword(Broker.among(step.cluster, pods)!, { username, password });
  step.did("gave the broker the Secret's password");
  await finishPassword(rabbitmqName, pods, { username, password }, step);
}

async function setPassword(broker: Broker, { username, password }: User): Promise<void> {
  const stdin = `${password}\n`;
  const users = await broker.users();
  // rabbitmqctl reads the password from its input only when it gets exactly two arguments. A new user is made in one
  // command, so that a kill cannot leave it without its rights.
  const script = users.some(({ user }) => user === username)
    ? 'rabbitmqctl change_password "$1"'
    : 'rabbitmqctl add_user "$1" && rabbitmqctl set_user_tags "$1" administrator && rabbitmqctl set_permissions "$1" ".*" ".*" ".*"';
  await broker.run(["sh", "-c", script, "sh", username], { stdin });
}

/** Each pod wrote the password into rabbitmqadmin's config when it started. */
async function finishPassword(
  rabbitmqName: NamespacedName,
  pods: Pod[],
  { username, password }: User,
  step: Step,
  rotation?: string,
) {
  const stdin = `[default]\nusername = ${username}\npassword = ${password}\n`;
  const write = ["sh", "-c", `head -n 3 >${HOME}/.rabbitmqadmin.conf`];
  await Promise.all(pods.filter(isReady).map((pod) => new Broker(step.cluster, pod).run(write, { stdin })));
  await writeCheckpoint(step.cluster, rabbitmqName, {
    passwordPending: null,
    username,
    ...(rotation !== undefined && { rotation }),
  });
}
