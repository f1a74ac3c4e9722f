import type * as pulumi from "@pulumi/pulumi";
import { secretRef } from "../../core/secrets.ts";
import type { ManifestArgs } from "../../runtime/arguments.ts";
import { ManifestComponent } from "../../runtime/component.ts";
import type { Made } from "../../runtime/made.ts";
import { parseUserFile } from "./guards/credentials.ts";
import { rabbitmqKind } from "./index.ts";
import { hostOf, rabbitmqNameOf, refsOf, userSecretOf } from "./names.ts";
import { DEFAULT_USER_FILE, type User } from "./render/secrets.ts";
import type { RabbitmqManifest, RabbitmqSpecInput } from "./schema/index.ts";
import { amqpUrlOf } from "./url.ts";

export type RabbitmqClusterArgs = ManifestArgs<RabbitmqSpecInput>;

/**
 * A RabbitMQ cluster, from the same `metadata` and `spec` as the operator's resource.
 *
 * @example
 * const events = new RabbitmqCluster("events", { spec: { replicas: 3 } }, { provider });
 */
export class RabbitmqCluster extends ManifestComponent<RabbitmqManifest> {
  /** @internal */
  static readonly kind = rabbitmqKind;

  /** The client Service's name in the cluster's DNS. */
  readonly host: pulumi.Output<string> = this.output("host", ({ manifest }) => hostOf(manifest));
  /** The Secret with the default user's credentials. Undefined when Vault supplies them. */
  readonly secretName: pulumi.Output<string | undefined> = this.output("secretName", ({ manifest }) =>
    userSecretOf(manifest),
  );
  /** The default user, who is an administrator. Empty when Vault supplies it, as are `password` and `url`. */
  readonly username: pulumi.Output<string> = this.secretOutput("username", (made) => credential(made, "username"));
  /** The default user's password. */
  readonly password: pulumi.Output<string> = this.secretOutput("password", (made) => credential(made, "password"));
  /** An AMQP URL with that login, for the vhost `/`. It is `amqps` if the cluster has TLS. */
  readonly url: pulumi.Output<string> = this.secretOutput("url", async (made) => {
    const [name, username, password] = [
      rabbitmqNameOf(made.manifest),
      await credential(made, "username"),
      await credential(made, "password"),
    ];
    return username && amqpUrlOf(name, await made.object(refsOf(name).service), username, password);
  });

  constructor(name: string, args: RabbitmqClusterArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super(rabbitmqKind, name, args, opts);
  }
}

async function credential({ manifest, secret }: Made<RabbitmqManifest>, key: keyof User): Promise<string> {
  const name = userSecretOf(manifest);
  if (name === undefined) return "";
  const ref = secretRef(rabbitmqNameOf(manifest).namespace, name);
  // An external Secret need only have the file.
  return (await secret(ref, key)) ?? parseUserFile(await secret(ref, DEFAULT_USER_FILE))[key] ?? "";
}
