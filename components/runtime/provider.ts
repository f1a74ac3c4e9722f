/** The Kubernetes provider that a manifest's objects are applied with. */
import { getVersion } from "@pulumi/kubernetes/utilities.js";
import * as pulumi from "@pulumi/pulumi";
import { mapValues, pick } from "es-toolkit/object";
import { HoldfastError } from "../core/findings.ts";
import { type Connection, isKubeconfigText } from "../kubernetes/client/connection.ts";
import { resolve } from "./arguments.ts";

export const PROVIDER_VERSION: string = getVersion();

/**
 * The settings that holdfast's guarantees rest on. A component uses your provider itself if that has them, and
 * otherwise a copy of it that does.
 *
 * @example
 * const provider = new k8s.Provider("prod", { context: "prod", ...providerSettings });
 */
export const providerSettings = {
  // Otherwise a new address or new credentials would replace every object.
  clusterIdentifier: "holdfast",
  // Otherwise a changed value deletes the object and creates it again.
  enableConfigMapMutable: true,
  enableSecretMutable: true,
  enableServerSideApply: true,
  // From 4.29 a create fails on an object that exists. Kept credentials and adoption need it to apply, as it did
  // before; the ownership guard decides what may be taken over.
  upsertExistingObjects: true,
  // Stated, so that no environment variable can make an outage read as "deleted" or "unchanged".
  deleteUnreachable: false,
  skipUpdateUnreachable: false,
} as const;

const PASSED_ON = ["kubeClientSettings", "suppressDeprecationWarnings"];
const REFUSED = { cluster: "Use `context`.", renderYamlToDirectory: "Use `holdfast render`." };
export const PROVIDER_KEYS = [
  "kubeconfig",
  "context",
  "namespace",
  ...PASSED_ON,
  ...Object.keys({ ...REFUSED, ...providerSettings }),
];

/** The SDK's own class would copy `$KUBECONFIG`, a path on this machine, into state, and drops settings newer than itself. */
export class ClusterProvider extends pulumi.ProviderResource {
  constructor(name: string, { kubeconfig, ...more }: Connection, opts: pulumi.ResourceOptions) {
    const settings = {
      kubeconfig: kubeconfig && isKubeconfigText(kubeconfig) ? pulumi.secret(kubeconfig) : kubeconfig,
      ...more,
      ...mapValues(providerSettings, String),
    };
    super("kubernetes", name, settings, { ...opts, version: PROVIDER_VERSION });
  }
}

export type Settings = Partial<Record<string, string>>;

/** A preview calls an argument that was left out unknown, just like one that really is. Only this tells them apart. */
interface ProviderOutput {
  promise(withUnknowns: true): Promise<unknown>;
}

/**
 * Settings of a package such as `kubernetes`, from the component's provider or else from the stack's config. A
 * provider's arguments are outputs at run time, though its class does not declare them.
 */
export async function settingsOf(component: pulumi.Resource, pkg: string, keys: string[]): Promise<Settings> {
  const provider = component.getProvider(`${pkg}:index:Any`) as Partial<Record<string, ProviderOutput>> | undefined;
  async function read(key: string): Promise<[string, string][]> {
    const given = provider ? await provider[key]?.promise(true) : new pulumi.Config(pkg).get(key);
    const value = provider && given !== undefined ? await resolve(provider[key]) : given;
    return value === undefined ? [] : [[key, typeof value === "string" ? value : JSON.stringify(value)]];
  }
  return Object.fromEntries((await Promise.all(keys.map(read))).flat());
}

export function refuseSettings(settings: Settings): void {
  for (const [key, fix] of Object.entries(REFUSED))
    if (settings[key]) throw new HoldfastError(`Its provider sets \`${key}\`. ${fix}`);
}

/** The user's own provider, if that keeps a change safe. */
export function safeProviderOf(component: pulumi.Resource, settings: Settings): pulumi.ProviderResource | undefined {
  const provider = component.getProvider("kubernetes:index:Any");
  // An SDK that drops a setting is from before there was a need for it.
  const isSafe = Object.entries(providerSettings).every(
    ([key, value]) => provider && (!(key in provider) || settings[key] === String(value)),
  );
  return isSafe && settings.clusterIdentifier ? provider : undefined;
}

export function copyOfProvider(name: string, settings: Settings, opts: pulumi.ResourceOptions): ClusterProvider {
  return new ClusterProvider(name, pick(settings, ["kubeconfig", "context", ...PASSED_ON]), opts);
}
