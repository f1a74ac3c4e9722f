/** The task that makes the broker agree with one manifest. */
import { z } from "zod";
import { digestOf } from "../kubernetes/compare.ts";
import { formatFinding, HoldfastError } from "../kubernetes/findings.ts";
import { defineProcedure, type Step } from "../kubernetes/procedure.ts";
import { type Place, placeSchema } from "../rabbitmq/place.ts";
import { type Address, keyOfAddress, labelOfAddress, pathOf, prerequisitesOf, vhostOf } from "./address.ts";
import { describeGaps, gapsBetween, refuseRecreation } from "./compare.ts";
import type { Description, Subject } from "./description.ts";
import { enter, holdingIn, ledgerRefOf } from "./ledger.ts";
import { type NoSession, reach, type Session } from "./reach.ts";
import type { BaseSpec } from "./schema.ts";

const loginSchema = z.object({
  username: z.string(),
  password: z.string().optional(),
  passwordHash: z.string().optional(),
});

export function declarationOf<Spec extends BaseSpec>(description: Description<Spec>) {
  return defineProcedure({
    name: "declare",
    input: z.object({
      place: placeSchema,
      holder: z.string(),
      spec: description.spec,
      login: loginSchema.optional(),
      /** False when the plan found the brokers down, so that waiting for them would hold up the pass. */
      wait: z.boolean(),
    }),
    async run({ place, holder, wait, ...rest }, step) {
      const { cluster } = step;
      const subject = rest as Subject<Spec>;
      const address = description.address(subject)!;
      const key = keyOfAddress(place, address);
      const holding = { by: holder, vhost: vhostOf(address) };
      // Whatever fails below, the former holder's teardown must find that this is no longer its own.
      const former = holdingIn(await cluster.get(ledgerRefOf(place)), key);
      if (former && former.by !== holder) {
        await enter(cluster, place, key, { ...former, ...holding });
        step.did(`took over ${labelOfAddress(address)}`);
      }

      const session = wait ? await awaitSession(place, step) : await reach(cluster, place);
      if (session.state !== "up") {
        await enter(cluster, place, key, { ...former, ...holding });
        return step.note(`A later pass declares ${labelOfAddress(address)}, since ${session.why}.`);
      }
      await converge(description, subject, address, session, step);
      await enter(cluster, place, key, { ...holding, applied: digestOf(description.settings(subject.spec)) });
    },
  });
}

async function awaitSession(place: Place, step: Step): Promise<Session> {
  let found: Session | NoSession | undefined;
  await step.waitFor(async () => {
    found = await reach(step.cluster, place);
    if (found.state === "up") return undefined;
    if (found.state === "down" && !found.hopeless) return found.why;
    throw new HoldfastError(`Nothing can be declared, since ${found.why}.`);
  });
  return found as Session;
}

async function converge<Spec extends BaseSpec>(
  description: Description<Spec>,
  subject: Subject<Spec>,
  address: Address,
  session: Session,
  step: Step,
): Promise<void> {
  const { api } = session;
  const label = labelOfAddress(address);
  async function readGaps() {
    const live = await description.read(api, address, subject);
    return live && gapsBetween(live, description.settings(subject.spec));
  }

  // The plan may have been made before there was a broker to ask, so the guards are asked again.
  if (address.type === "user" && address.name === session.username) {
    throw new HoldfastError("That is the cluster's default user, which its RabbitmqCluster looks after.");
  }
  const gaps = await readGaps();
  if (gaps?.length === 0) return;
  if (gaps && description.fixed) throw new HoldfastError(refuseRecreation(address, gaps).map(formatFinding).join(" "));
  for (const needed of gaps ? [] : prerequisitesOf(address)) {
    if (await api.get(pathOf(needed))) continue;
    throw new HoldfastError(`The broker has no ${labelOfAddress(needed)}. Declare that first.`);
  }

  await ensureAccess(address, session, step);
  await description.write(api, address, subject);
  step.did(gaps ? `changed ${label}: ${describeGaps(gaps)}` : `declared ${label}`);
  // A value that the broker stores in another form would otherwise be written again in every pass, unremarked.
  const left = await readGaps();
  if (left?.length) throw new HoldfastError(`The broker did not take all of ${label}: ${describeGaps(left)}.`);
}

/** Even an administrator needs permissions for queues, exchanges and bindings, and has none in a vhost of another's. */
export async function ensureAccess(address: Address, { api, username }: Session, step: Step): Promise<void> {
  if (address.type !== "queue" && address.type !== "exchange" && address.type !== "binding") return;
  const permission = pathOf({ type: "permission", vhost: address.vhost, name: username });
  if (await api.get(permission)) return;
  await api.send("PUT", permission, { configure: ".*", write: ".*", read: ".*" });
  step.did(`gave the default user access to vhost ${JSON.stringify(address.vhost)}`);
}
