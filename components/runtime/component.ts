/** The base of every kind's component, for use in any Pulumi program. */
import * as pulumi from "@pulumi/pulumi";
import { mapKeys } from "es-toolkit/object";
import { checkOptions } from "../core/annotations.ts";
import { unanswered } from "../core/errors.ts";
import { type Finding, formatFinding, HoldfastError, isRefusal } from "../core/findings.ts";
import type { Manifest } from "../core/format.ts";
import { checkKeep } from "../core/keep.ts";
import type { Kind } from "../core/kind.ts";
import type { Metadata } from "../core/objects.ts";
import { ownerFor } from "../core/owner.ts";
import { effectsIn } from "../core/parts.ts";
import { connect } from "../kubernetes/client/connect.ts";
import type { Connection } from "../kubernetes/client/connection.ts";
import { createContext, judge } from "../kubernetes/objects/verdict.ts";
import { findHolders, type Uids, uidsToKeep } from "../kubernetes/workloads/holders.ts";
import { parseManifest } from "../manifests/parse.ts";
import { refuseDiscards, refuseLoss } from "./approval.ts";
import { declare } from "./declare.ts";
import { tracesOf } from "./identities.ts";
import { isInPerishableNamespace, readOwnState, storedOf } from "./own-state.ts";
import { declarePaused, stillThere } from "./paused.ts";
import { ClusterProvider } from "./provider.ts";
import { runError } from "./run-error.ts";
import { type SecretKeys, secretKeysOf } from "./secret-metadata.ts";

/** `T`, with an `Input` allowed at any depth. */
export type DeepInput<T> = pulumi.Input<
  T extends (infer Item)[] ? DeepInput<Item>[] : T extends object ? { [Key in keyof T]: DeepInput<T[Key]> } : T
>;

export interface ManifestArgs<Spec> {
  /** As in the manifest. `name` defaults to the component's name, and `namespace` to the provider's or `default`. */
  metadata?: DeepInput<Partial<Metadata>>;
  /** As in the manifest. */
  spec?: DeepInput<Spec>;
}

/** For a kind whose `spec` has required fields. */
export type ArgsWithSpec<Spec> = ManifestArgs<Spec> & Required<Pick<ManifestArgs<Spec>, "spec">>;

interface Settings extends Connection {
  namespace?: string;
  cluster?: string;
}

const CLUSTER_SETTINGS: (keyof Settings)[] = ["kubeconfig", "context", "namespace", "cluster"];

export abstract class ManifestComponent<M extends Manifest> extends pulumi.ComponentResource {
  readonly #applied: pulumi.Output<M>;
  /** With its defaults. Like every output here, using it makes a resource wait for all of this component. */
  readonly metadata: pulumi.Output<Metadata>;

  constructor(kind: Kind<M>, name: string, args: ManifestArgs<unknown>, opts: pulumi.ComponentResourceOptions = {}) {
    const built = Promise.withResolvers<void>();
    // The arguments stay out of the component's own inputs, where state would hold a password in clear.
    super(kind.type, name, {}, opts);
    WORK.set(this, built.promise);

    const inputs = pulumi.output({
      args,
      settings: settingsOf(
        this,
        CLUSTER_SETTINGS.map((key) => `kubernetes:${key}`),
      ),
      config: settingsOf(this, kind.settings ?? []),
    });
    const building = inputs.apply(async (resolved) => {
      // The URN is known once `opts.dependsOn` is done. Guards that read the cluster any sooner would miss its work.
      await new Promise((resolve) => this.urn.apply(resolve));
      const isSecretGiven = await pulumi.isSecret(pulumi.output(args));
      // It has no resources of its own to add, but it carries those that the arguments came from.
      const dependsOn = inputs.apply((): pulumi.Resource[] => []);
      const given = resolved.args as ManifestArgs<unknown>;
      const secret = isSecretGiven ? await secretKeysOf(args.metadata, given.metadata as Partial<Metadata>) : undefined;
      const settings: Settings = mapKeys(resolved.settings, (_value, key) => key.replace("kubernetes:", ""));
      try {
        const made = await build(
          { parent: this, dependsOn, config: resolved.config },
          kind,
          name,
          given,
          settings,
          secret,
        );
        this.registerOutputs({ uids: pulumi.all(made.urns).apply(made.uids) });
        return made;
      } catch (error) {
        const said = error instanceof HoldfastError ? runError(`${kind.kind} "${name}": ${error.message}`) : error;
        // Otherwise Pulumi would register no outputs in place of the stored ones, and the next run would know of no loss.
        built.reject(said);
        throw said;
      }
    });
    void isKnown(building).then((known) => {
      if (!known) void pulumi.log.warn(UNKNOWN_ARGUMENTS, this);
      built.resolve();
    });
    this.#applied = building.apply(({ manifest, urns }) => pulumi.all(urns).apply(() => manifest));
    // It is as secret as what it was given.
    const metadata = this.derive((manifest) => manifest.metadata);
    this.metadata = pulumi.all([metadata, args.metadata]).apply(([filled]) => filled as Metadata);
  }

  /** An output that is no secret, even if an argument was. */
  protected derive<T>(read: (manifest: M) => T): pulumi.Output<T> {
    return pulumi.unsecret(this.#applied.apply(read));
  }

  /** Pulumi waits for this before it lists a component's children, as `dependsOn` needs. */
  protected override async initialize(): Promise<void> {
    await Promise.resolve(); // This is called from the base constructor, before ours has run.
    await WORK.get(this);
  }
}

const UNKNOWN_ARGUMENTS =
  "An argument is not known yet, so this preview cannot check or list the children, and shows existing ones as " +
  "deleted. The update will know it, and runs the guards before it changes any of them.";

const WORK = new WeakMap<object, Promise<void>>();

/** `apply` never calls back for a value that a preview does not know, and the SDK offers no public way to tell. */
interface OutputInternals {
  isKnown: Promise<boolean>;
  promise(withUnknowns: true): Promise<unknown>;
}

function isKnown(output: pulumi.Output<unknown>): Promise<boolean> {
  return (output as unknown as OutputInternals).isKnown.catch(() => true);
}

/**
 * Settings such as `kubernetes:context`, from the component's provider of that package or else from the stack's config.
 * A provider's arguments are outputs at run time, though its class does not declare them.
 */
function settingsOf(component: pulumi.Resource, keys: string[]): pulumi.Output<Record<string, string>> {
  async function read(key: string): Promise<[string, pulumi.Input<string>][]> {
    const [pkg = "", field = ""] = key.split(":");
    const provider = component.getProvider(`${pkg}:index:Any`) as
      Partial<Record<string, pulumi.Output<string>>> | undefined;
    const value = provider ? provider[field] : new pulumi.Config(pkg).get(field);
    // A preview calls an argument that was left out unknown, just like one that really is.
    const given = provider ? await (value as OutputInternals | undefined)?.promise(true) : value;
    return value === undefined || given === undefined ? [] : [[key, value]];
  }
  return pulumi.output(Promise.all(keys.map(read)).then((entries) => Object.fromEntries(entries.flat())));
}

async function build<M extends Manifest>(
  {
    parent,
    dependsOn,
    config,
  }: { parent: pulumi.Resource; dependsOn: pulumi.Output<pulumi.Resource[]>; config: Record<string, string> },
  kind: Kind<M>,
  name: string,
  args: ManifestArgs<unknown>,
  { namespace, cluster, ...connection }: Settings,
  secret: SecretKeys | undefined,
) {
  const refused = (findings: Finding[]) =>
    runError([`${kind.kind} "${name}" is refused.`, ...findings.map(formatFinding)].join("\n"));
  function report(findings: Finding[]): void {
    for (const finding of findings.filter((f) => !isRefusal(f))) void pulumi.log.warn(formatFinding(finding), parent);
    if (findings.some(isRefusal)) throw refused(findings.filter(isRefusal));
  }
  if (cluster) throw runError(`${kind.kind} "${name}": its provider sets \`cluster\`. Use \`context\`.`);

  const metadata = { name, namespace, ...(args.metadata as Partial<Metadata>) };
  const parsed = parseManifest({ ...args, apiVersion: kind.apiVersion, kind: kind.kind, metadata }, kind);
  if ("findings" in parsed) throw refused(parsed.findings);
  const { manifest } = parsed;
  const all = [manifest];
  report([
    ...parsed.warnings,
    ...checkOptions(manifest, kind.options),
    ...checkKeep(manifest),
    ...(kind.checkAmong?.(manifest, all) ?? []),
  ]);

  const openEnded = pulumi.runtime.isDryRun();
  const context = createContext(await connect(connection), {
    all,
    config,
    declared: () => undefined,
    openEnded,
    adopting: false,
  });
  const verdict = await judge(kind, manifest, context, ownerFor(pulumi.getProject(), pulumi.getStack(), name));
  report([...verdict.findings, ...refuseDiscards(name, effectsIn(verdict.phases))]);

  const subject = { kind, manifest, rendered: kind.render(manifest, all) };
  const holdsData = !!verdict.keeper || (await findHolders(subject, context)).expected.length > 0;
  // An inline program may have no way to its state.
  const state = verdict.paused ? await readOwnState() : holdsData ? await readOwnState().catch(unanswered) : undefined;
  const { own, children = [] } = state ? await storedOf(parent, state) : {};
  const known = { ...tracesOf(children), ...(own?.outputs?.uids as Uids | undefined) };
  const { lost } = verdict.paused ? { lost: [] } : await findHolders(subject, context, known);
  report(refuseLoss(name, lost.join("; ") || undefined));
  async function uids(): Promise<Uids> {
    const fresh = createContext(context.cluster, { ...context, all });
    const holding = verdict.paused ? undefined : await findHolders(subject, fresh, known).catch(unanswered);
    return holding ? uidsToKeep(holding, known, lost.length > 0) : known;
  }
  const perishable = !!verdict.keeper && (await isInPerishableNamespace(manifest, context, parent, state));

  // The given provider says where the cluster is. It need not have the settings that make a change safe.
  const provider = new ClusterProvider(name, connection, { parent, dependsOn });
  const site = { component: name, parent, provider, connection, secret, perishable };
  const resources = verdict.paused
    ? declarePaused(verdict, await stillThere(children, context.cluster), site)
    : declare(manifest, verdict, site);
  return { manifest, uids, urns: resources.map((resource) => resource.urn) };
}
