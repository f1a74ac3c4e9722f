/**
 * The topology kinds for anyone's own program, from the same `metadata` and `spec` as the operator's resources.
 * Order them with `dependsOn`.
 *
 * @example
 * const spec = { name: "orders", type: "quorum", rabbitmqClusterReference: { name: "events" } };
 * new Queue("orders", { spec }, { provider, dependsOn: events });
 */
import type * as pulumi from "@pulumi/pulumi";
import { valuesOf } from "../../core/secrets.ts";
import type { ManifestArgs } from "../../runtime/arguments.ts";
import { ManifestComponent } from "../../runtime/component.ts";
import type { Made } from "../../runtime/made.ts";
import { amqpUrlOf, refsOf } from "../rabbitmq/api.ts";
import { TOPOLOGY } from "./index.ts";
import type { BindingSpecInput } from "./kinds/binding.ts";
import type { ExchangeSpecInput } from "./kinds/exchange.ts";
import type { PermissionSpecInput } from "./kinds/permission.ts";
import type { PolicySpecInput } from "./kinds/policy.ts";
import type { QueueSpecInput } from "./kinds/queue.ts";
import type { UserSpecInput } from "./kinds/user.ts";
import type { VhostSpecInput } from "./kinds/vhost.ts";
import { credentialsRefOf } from "./login.ts";
import { rabbitmqNameOf, type TopologyManifest } from "./schema.ts";

export type VhostArgs = ManifestArgs<VhostSpecInput>;
export type UserArgs = ManifestArgs<UserSpecInput>;
export type PermissionArgs = ManifestArgs<PermissionSpecInput>;
export type PolicyArgs = ManifestArgs<PolicySpecInput>;
export type QueueArgs = ManifestArgs<QueueSpecInput>;
export type ExchangeArgs = ManifestArgs<ExchangeSpecInput>;
export type BindingArgs = ManifestArgs<BindingSpecInput>;

/** A virtual host. */
export class Vhost extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.vhost;

  constructor(name: string, args: VhostArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.vhost, name, args, opts);
  }
}

/** A user, and the Secret with its credentials. */
export class User extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.user;

  /** The Secret with its `username` and `password`. */
  readonly secretName: pulumi.Output<string> = this.output(
    "secretName",
    ({ manifest }) => credentialsRefOf(manifest.metadata).name,
  );
  /** Its name in RabbitMQ. */
  readonly username: pulumi.Output<string> = this.output("username", usernameOf);
  /** Empty if it was imported as a hash. */
  readonly password: pulumi.Output<string> = this.secretOutput("password", passwordOf);
  /** An AMQP URL with its login, for the vhost `/`. For another, add a slash and that name, percent-encoded. */
  readonly url: pulumi.Output<string> = this.secretOutput("url", async (made) => {
    const name = rabbitmqNameOf(made.manifest);
    return amqpUrlOf(name, await made.object(refsOf(name).service), await usernameOf(made), await passwordOf(made));
  });

  constructor(name: string, args: UserArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.user, name, args, opts);
  }
}

/** A preview knows it even when the password is yet to be made. */
async function usernameOf({ manifest, object, secret }: Made<TopologyManifest>): Promise<string> {
  const ref = credentialsRefOf(manifest.metadata);
  return valuesOf(await object(ref)).username ?? (await secret(ref, "username")) ?? "";
}

async function passwordOf({ manifest, secret }: Made<TopologyManifest>): Promise<string> {
  return (await secret(credentialsRefOf(manifest.metadata), "password")) ?? "";
}

/** What a user may do in a vhost. */
export class Permission extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.permission;

  constructor(name: string, args: PermissionArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.permission, name, args, opts);
  }
}

/** A policy for queues or exchanges. */
export class Policy extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.policy;

  constructor(name: string, args: PolicyArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.policy, name, args, opts);
  }
}

/** A queue. Deleting the component never deletes messages, unless it has `holdfast.dev/delete-data`. */
export class Queue extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.queue;

  constructor(name: string, args: QueueArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.queue, name, args, opts);
  }
}

/** An exchange. */
export class Exchange extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.exchange;

  constructor(name: string, args: ExchangeArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.exchange, name, args, opts);
  }
}

/** A binding from an exchange to a queue or another exchange. */
export class Binding extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.binding;

  constructor(name: string, args: BindingArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.binding, name, args, opts);
  }
}
