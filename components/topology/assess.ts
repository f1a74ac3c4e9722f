/** Compares one manifest with the broker, and lays out its Secret, its task and its teardown. */
import { assessAdoption, type Operator } from "../kubernetes/adoption.ts";
import { deletesData, isOn } from "../kubernetes/annotations.ts";
import { digestOf } from "../kubernetes/compare.ts";
import { unanswered } from "../kubernetes/errors.ts";
import { type Finding, isRefusal } from "../kubernetes/findings.ts";
import type { Assessment, Context, Part, Teardown } from "../kubernetes/kind.ts";
import { type KubeObject, refOf } from "../kubernetes/objects.ts";
import { refsOf } from "../rabbitmq/place.ts";
import { replicasOf } from "../rabbitmq/render/settings.ts";
import type { RabbitmqManifest } from "../rabbitmq/schema.ts";
import { type Address, keyOfAddress, labelOfAddress } from "./address.ts";
import { describeGaps, gapsBetween, refuseRecreation } from "./compare.ts";
import { declarationOf } from "./declare.ts";
import type { Description, Subject } from "./description.ts";
import { guardDefaultUser, guardHolder, guardPrerequisites, guardReference, warnOfOperator } from "./guards.ts";
import { type Holding, holdingIn, keysHeldBy, ledgerRefOf, partsOfOwner } from "./ledger.ts";
import { type NoSession, reach, type Session } from "./reach.ts";
import { remove } from "./remove.ts";
import { type BaseSpec, clusterRefOf, placeOf, type TopologyManifest } from "./schema.ts";

/** The Messaging Topology Operator, as the adoption of a User's Secret meets it. */
const OPERATOR: Operator = {
  manager: "manager",
  finalizer: "deletion.finalizers.users.rabbitmq.com",
  image: /messaging-topology-operator/,
  lease: "messaging-topology-operator-leader-election",
};

interface Case<Spec extends BaseSpec> {
  description: Description<Spec>;
  manifest: TopologyManifest<Spec>;
  subject: Subject<Spec>;
  address: Address;
  holding?: Holding;
  context: Context;
}

interface Comparison {
  findings: Finding[];
  /** What the task would do in the broker. */
  work?: string;
  /** Whether a broker can be expected to answer when the task runs. */
  expected: boolean;
}

const UNKNOWN: Comparison = { findings: [], expected: false };

export async function assess<Spec extends BaseSpec>(
  description: Description<Spec>,
  manifest: TopologyManifest<Spec>,
  context: Context,
  owner: string,
): Promise<Assessment> {
  const place = placeOf(manifest);
  const [session, statefulSet, ledger, { login, findings = [] } = {}] = await Promise.all([
    reach(context.cluster, place),
    context.live(refsOf(place).statefulSet),
    context.live(ledgerRefOf(place)),
    description.login?.(manifest, context),
  ]);
  const subject = { spec: manifest.spec, login };
  const address = description.address(subject)!;
  const key = keyOfAddress(place, address);
  const holding = holdingIn(ledger, key);

  const declared = context.declared(clusterRefOf(place)) as RabbitmqManifest | undefined;
  // A program that is being previewed may be about to make the cluster, or to annotate it.
  if (!context.openEnded) findings.push(...guardReference(manifest, (declared ?? statefulSet)?.metadata));
  findings.push(...guardHolder(manifest, address, holding, { owner, adopting: context.adopting }));
  const comparison = findings.some(isRefusal)
    ? UNKNOWN
    : await compare({ description, manifest, subject, address, holding, context }, session, declared);

  const former = holding && holding.by !== owner ? partsOfOwner(holding.by) : undefined;
  const summary = comparison.work ?? (holding?.by === owner ? undefined : takeover(address, former, comparison));
  const input = { place, holder: owner, ...subject, wait: comparison.expected };
  const task = declarationOf(description).task(input, summary ? { impact: "safe", summary } : undefined);

  const keep = description.keep?.(manifest.spec) ?? {};
  const teardown: Teardown = {
    ...remove.teardown({ place, holder: owner, address, keep, deleteData: deletesData(manifest) }),
    key,
    formerMaker: former?.stack === partsOfOwner(owner).stack ? former.maker : undefined,
  };
  // A paused manifest may have been edited to name something else, and what it named before must stay.
  const held = isOn(manifest, "paused") ? await keysHeldBy(context.cluster, owner, place) : [];
  const earlier = held.flatMap((each) => (each === key ? [] : { ...teardown, key: each, formerMaker: undefined }));

  const secret = description.secret?.(manifest, login);
  const children = secret
    ? await assessSecret(manifest, secret, context)
    : { findings: await warnOfOperator(manifest, address, context), phases: [] };
  return {
    findings: [...findings, ...comparison.findings, ...children.findings],
    phases: [...children.phases, [{ ...task, secret: address.type === "user" }], [teardown, ...earlier]],
  };
}

function takeover(address: Address, former: { maker: string } | undefined, { expected }: Comparison): string {
  const label = labelOfAddress(address);
  if (former) return `take over ${label} from ${former.maker}`;
  return expected ? `take over ${label}, which exists already` : `declare ${label} once a broker answers`;
}

async function compare<Spec extends BaseSpec>(
  given: Case<Spec>,
  session: Session | NoSession,
  declared: RabbitmqManifest | undefined,
): Promise<Comparison> {
  // The cluster is applied first, so what counts is how this pass leaves it.
  if (declared && replicasOf(declared) === 0) return UNKNOWN;
  if (session.state === "up") return (await compareLive(given, session).catch(unanswered)) ?? UNKNOWN;
  const coming = session.state !== "down" && (!!declared || (given.context.openEnded && session.state === "absent"));
  return coming ? { findings: [], work: `declare ${labelOfAddress(given.address)}`, expected: true } : UNKNOWN;
}

async function compareLive<Spec extends BaseSpec>(
  { description, manifest, subject, address, holding, context }: Case<Spec>,
  session: Session,
): Promise<Comparison> {
  const label = labelOfAddress(address);
  const wanted = description.settings(subject.spec);
  const isDrift = holding?.applied === digestOf(wanted);
  const live = await description.read(session.api, address, subject);
  if (!live) {
    const findings = await guardPrerequisites(manifest, address, session, context);
    return { findings, work: isDrift ? `put back ${label}: it was deleted` : `declare ${label}`, expected: true };
  }
  const gaps = gapsBetween(live, wanted);
  const findings = description.fixed ? refuseRecreation(address, gaps) : guardDefaultUser(address, session);
  const work = gaps.length > 0 ? `${isDrift ? "put back" : "change"} ${label}: ${describeGaps(gaps)}` : undefined;
  return { findings, work, expected: true };
}

/** The Secret is written before the broker is told, so that a kill between the two loses no password. */
async function assessSecret(manifest: TopologyManifest, object: KubeObject, context: Context) {
  const secret = refOf(object);
  const ties = { resource: refOf(manifest), objects: [secret], keeper: secret };
  const { findings, task } = await assessAdoption(OPERATOR, ties, context);
  const phases: Part[][] = [[task], [{ part: "object", object }]];
  return { findings, phases };
}
