import { getVersion } from "@pulumi/kubernetes/utilities.js";
import * as pulumi from "@pulumi/pulumi";
import { type Connection, isKubeconfigText } from "../kubernetes/client/connection.ts";

export const PROVIDER_VERSION: string = getVersion();

/**
 * The Kubernetes provider with the settings that holdfast's guarantees rest on. The SDK's own class would copy
 * `$KUBECONFIG`, a path on this machine, into state, and cannot pass on a setting that is newer than itself.
 */
export class ClusterProvider extends pulumi.ProviderResource {
  constructor(name: string, { kubeconfig, context }: Connection, opts: pulumi.ResourceOptions) {
    const settings = {
      kubeconfig: kubeconfig && isKubeconfigText(kubeconfig) ? pulumi.secret(kubeconfig) : kubeconfig,
      context,
      // Otherwise a new address or new credentials would replace every object.
      clusterIdentifier: "holdfast",
      // Otherwise a changed value deletes the object and creates it again.
      enableConfigMapMutable: "true",
      enableSecretMutable: "true",
      enableServerSideApply: "true",
      // From 4.29 a create fails on an object that exists. Kept credentials and adoption need it to apply, as it did
      // before; the ownership guard decides what may be taken over.
      upsertExistingObjects: "true",
      // Stated, so that no environment variable can make an outage read as "deleted" or "unchanged".
      deleteUnreachable: "false",
      skipUpdateUnreachable: "false",
    };
    super("kubernetes", name, settings, { ...opts, version: PROVIDER_VERSION });
  }
}
