/** The teardown that takes one manifest's thing out of the broker, unless that would lose messages unasked. */
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Cluster } from "../kubernetes/cluster.ts";
import { unanswered } from "../kubernetes/errors.ts";
import type { Effect } from "../kubernetes/kind.ts";
import { defineProcedure, type Step } from "../kubernetes/procedure.ts";
import { type QueueInfo } from "../rabbitmq/broker.ts";
import { type Place, placeSchema } from "../rabbitmq/place.ts";
import { type Address, addressSchema, isBuiltIn, keyOfAddress, labelOfAddress, pathOf } from "./address.ts";
import { ensureAccess } from "./declare.ts";
import { type Contents, fateOf } from "./fate.ts";
import { findBinding } from "./kinds/binding.ts";
import { holdingIn, holdingsIn, ledgerRefOf, partsOfOwner, strike } from "./ledger.ts";
import { type NoSession, reach, type Session } from "./reach.ts";

/** How long a ready broker that does not answer is waited for. A destroy must end even if it never does. */
const PATIENCE_MS = 20_000;
/** Quorum queues and streams report their length every five seconds. */
const RECOUNT_AFTER_MS = 6_000;

const flag = z.boolean().optional();
const input = z.object({
  place: placeSchema,
  holder: z.string(),
  address: addressSchema,
  keep: z.object({ always: flag, withMessages: flag, withConsumers: flag }),
  deleteData: z.boolean(),
});

type Removal = z.infer<typeof input>;

export const remove = defineProcedure({
  name: "remove",
  input,
  effect,
  async run(removal, step) {
    const { place, address } = removal;
    const { ours, spared, tenants } = await standingOf(removal, step.cluster);
    const why = spared ?? (tenants[0] ? `${tenants[0]} is still declared in it` : await deleteOrSayWhy(removal, step));
    if (why) step.note(`Kept ${labelOfAddress(address)}, since ${why}.`);
    if (ours) await strike(step.cluster, place, keyOfAddress(place, address));
  },
});

/** What can be told without a broker. `tenants` are the manifests that would lose their vhost. */
async function standingOf({ place, holder, address, keep }: Removal, cluster: Cluster) {
  const ledger = await cluster.get(ledgerRefOf(place));
  const by = holdingIn(ledger, keyOfAddress(place, address))?.by;
  const reasons = [
    by === undefined && "its cluster is gone, or has no record of this manifest",
    by !== undefined && by !== holder && `${partsOfOwner(by).maker} holds it now`,
    keep.always && "its deletionPolicy is retain",
    isBuiltIn(address) && "it is built in",
  ];
  const within = address.type === "vhost" ? holdingsIn(ledger).filter(({ vhost }) => vhost === address.name) : [];
  return {
    ours: by === holder,
    spared: reasons.find((reason) => typeof reason === "string"),
    tenants: within.map((holding) => partsOfOwner(holding.by).maker),
  };
}

async function effect(removal: Removal, cluster: Cluster): Promise<Effect> {
  const { place, address, keep, deleteData } = removal;
  const label = labelOfAddress(address);
  const keeping = (why: string): Effect => ({ impact: "safe", summary: `keep ${label}, since ${why}` });
  const { spared, tenants } = await standingOf(removal, cluster);
  if (spared) return keeping(spared);

  const session = await reach(cluster, place);
  if (session.state === "down") {
    // Holding it back keeps the teardown for a pass that can carry it out.
    const summary = `delete ${label} with whatever it holds, or forget it if still ${session.why}`;
    return { impact: "destructive", summary, unapproved: keeping(session.why).summary };
  }
  if (session.state !== "up") return keeping(session.why);
  if (!(await locate(session, address))) return { impact: "safe", summary: `forget ${label}, which is gone already` };

  const fate = fateOf(await contentsOf(removal, session, session.queuesIn), keep);
  if (fate.is === "keep") return keeping(fate.why);
  const proviso = tenants.length > 0 ? ", unless a manifest is still declared in it" : "";
  if (fate.is === "delete") return { impact: "safe", summary: `delete ${label}${proviso}` };
  const unapproved = deleteData ? undefined : keeping(`it holds ${fate.loss}`).summary;
  return { impact: "destructive", summary: `delete ${label} and ${fate.loss}${proviso}`, unapproved };
}

async function deleteOrSayWhy(removal: Removal, step: Step): Promise<string | undefined> {
  const { place, address, keep, deleteData } = removal;
  const session = await reachPatiently(place, step);
  if (session.state !== "up") return session.why;
  const target = await locate(session, address);
  if (!target) return undefined;

  const mayLose = (step.approved || deleteData) && !keep.withMessages;
  const count = () => contentsOf(removal, session, (vhost) => session.broker.queuesIn(vhost));
  let contents = await count();
  if (!mayLose && fateOf(contents, keep).is === "delete" && contents.queues?.some(({ type }) => type !== "classic")) {
    await sleep(RECOUNT_AFTER_MS);
    contents = await count();
  }
  const fate = fateOf(contents, keep);
  if (fate.is === "keep") return fate.why;
  if (fate.is === "lose" && !mayLose) return `it holds ${fate.loss} and deleting them was not approved`;

  // Only a classic queue can be checked and deleted in one move.
  const isClassic = address.type === "queue" && contents.queues?.[0]?.type === "classic";
  const conditions = isClassic ? `?if-empty=${!mayLose}&if-unused=${!!keep.withConsumers}` : "";
  await ensureAccess(address, session, step);
  await session.api.delete(target + conditions);
  step.did(`deleted ${labelOfAddress(address)}${fate.is === "lose" ? ` and ${fate.loss}` : ""}`);
  return undefined;
}

async function reachPatiently(place: Place, step: Step): Promise<Session | NoSession> {
  const deadline = Date.now() + Math.min(PATIENCE_MS, step.remainingMs() / 2);
  let found: Session | NoSession | undefined;
  await step.waitFor(async () => {
    found = await reach(step.cluster, place);
    return found.state === "down" && found.fleeting && Date.now() < deadline ? found.why : undefined;
  });
  return found!;
}

/** The path to delete, if the broker has it. */
async function locate({ api }: Session, address: Address): Promise<string | undefined> {
  if (address.type === "binding") return findBinding(api, address);
  return (await api.get(pathOf(address))) ? pathOf(address) : undefined;
}

async function contentsOf(
  { address, keep }: Removal,
  { broker }: Session,
  list: (vhost: string) => Promise<QueueInfo[]>,
): Promise<Contents> {
  if (address.type === "vhost") return { queues: await list(address.name).catch(unanswered) };
  if (address.type !== "queue") return { queues: [] };
  const queue = (await list(address.vhost).catch(unanswered))?.find(({ name }) => name === address.name);
  const command = ["rabbitmqctl", "list_consumers", `--vhost=${address.vhost}`];
  const consumers = keep.withConsumers
    ? await broker.query(z.array(z.object({ queue_name: z.string() })), command, ["queue_name"])
    : [];
  return { queues: queue && [queue], inUse: consumers.some(({ queue_name }) => queue_name === address.name) };
}
