import type * as pulumi from "@pulumi/pulumi";
import { type ManifestArgs, ManifestComponent } from "../../runtime/component.ts";
import { rabbitmqKind } from "./index.ts";
import { hostOf, userSecretOf } from "./names.ts";
import type { RabbitmqManifest, RabbitmqSpecInput } from "./schema/index.ts";

export type RabbitmqClusterArgs = ManifestArgs<RabbitmqSpecInput>;

/**
 * A RabbitMQ cluster, from the same `metadata` and `spec` as the operator's resource.
 *
 * @example
 * const events = new RabbitmqCluster("events", { spec: { replicas: 3 } }, { provider });
 */
export class RabbitmqCluster extends ManifestComponent<RabbitmqManifest> {
  /** The client Service's name in the cluster's DNS. Known once the brokers are ready. */
  readonly host: pulumi.Output<string>;
  /** The Secret with the default user's credentials. Undefined when Vault supplies them. */
  readonly secretName: pulumi.Output<string | undefined>;

  constructor(name: string, args: RabbitmqClusterArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super(rabbitmqKind, name, args, opts);
    this.host = this.derive(hostOf);
    this.secretName = this.derive(userSecretOf);
  }
}
