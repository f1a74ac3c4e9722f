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
import { brokerNameOf } from "./broker-name.ts";
import { TOPOLOGY } from "./index.ts";
import type { BindingSpecInput } from "./kinds/binding.ts";
import type { ExchangeSpecInput } from "./kinds/exchange.ts";
import type { FederationSpecInput } from "./kinds/federation.ts";
import type { OperatorPolicySpecInput } from "./kinds/operator-policy.ts";
import type { PermissionSpecInput } from "./kinds/permission.ts";
import type { PolicySpecInput } from "./kinds/policy.ts";
import type { QueueSpecInput } from "./kinds/queue.ts";
import type { SchemaReplicationSpecInput } from "./kinds/schema-replication.ts";
import type { ShovelSpecInput } from "./kinds/shovel.ts";
import type { SuperStreamSpecInput } from "./kinds/super-stream.ts";
import type { TopicPermissionSpecInput } from "./kinds/topic-permission.ts";
import type { UserSpecInput } from "./kinds/user.ts";
import type { VhostSpecInput } from "./kinds/vhost.ts";
import { loginRefOf, type UserManifest } from "./login.ts";
import type { TopologyManifest } from "./schema.ts";

export type VhostArgs = ManifestArgs<VhostSpecInput>;
export type UserArgs = ManifestArgs<UserSpecInput>;
export type PermissionArgs = ManifestArgs<PermissionSpecInput>;
export type PolicyArgs = ManifestArgs<PolicySpecInput>;
export type QueueArgs = ManifestArgs<QueueSpecInput>;
export type ExchangeArgs = ManifestArgs<ExchangeSpecInput>;
export type BindingArgs = ManifestArgs<BindingSpecInput>;
export type OperatorPolicyArgs = ManifestArgs<OperatorPolicySpecInput>;
export type TopicPermissionArgs = ManifestArgs<TopicPermissionSpecInput>;
export type ShovelArgs = ManifestArgs<ShovelSpecInput>;
export type FederationArgs = ManifestArgs<FederationSpecInput>;
export type SuperStreamArgs = ManifestArgs<SuperStreamSpecInput>;
export type SchemaReplicationArgs = ManifestArgs<SchemaReplicationSpecInput>;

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
    ({ manifest }) => loginRefOf(manifest as UserManifest).name,
  );
  /** Its name in RabbitMQ. */
  readonly username: pulumi.Output<string> = this.output("username", usernameOf);
  /** Empty if it was imported as a hash. */
  readonly password: pulumi.Output<string> = this.secretOutput("password", passwordOf);
  /** An AMQP URL with its login, for the vhost `/`. Empty with a `connectionSecret`, which has no AMQP address. */
  readonly url: pulumi.Output<string> = this.secretOutput("url", async (made) => {
    const name = brokerNameOf(made.manifest);
    if (name.isSecret) return "";
    return amqpUrlOf(name, await made.object(refsOf(name).service), await usernameOf(made), await passwordOf(made));
  });

  constructor(name: string, args: UserArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.user, name, args, opts);
  }
}

/** A preview knows it even when the password is yet to be made. */
async function usernameOf({ manifest, object, secret }: Made<TopologyManifest>): Promise<string> {
  const ref = loginRefOf(manifest as UserManifest);
  return valuesOf(await object(ref)).username ?? (await secret(ref, "username")) ?? "";
}

async function passwordOf({ manifest, secret }: Made<TopologyManifest>): Promise<string> {
  return (await secret(loginRefOf(manifest as UserManifest), "password")) ?? "";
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

/** A limit that applies on top of a queue's own policy. */
export class OperatorPolicy extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.operatorPolicy;

  constructor(name: string, args: OperatorPolicyArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.operatorPolicy, name, args, opts);
  }
}

/** The routing keys that a user may use on a topic exchange. Without one it may use all. */
export class TopicPermission extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.topicPermission;

  constructor(name: string, args: TopicPermissionArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.topicPermission, name, args, opts);
  }
}

/** Moves messages from a queue or an exchange to another, on any broker. */
export class Shovel extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.shovel;

  constructor(name: string, args: ShovelArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.shovel, name, args, opts);
  }
}

/** An upstream broker. Nothing federates until a Policy names it. */
export class Federation extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.federation;

  constructor(name: string, args: FederationArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.federation, name, args, opts);
  }
}

/** An exchange with a stream for each partition. */
export class SuperStream extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.superStream;

  constructor(name: string, args: SuperStreamArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.superStream, name, args, opts);
  }
}

/** The upstream of a commercial standby broker. */
export class SchemaReplication extends ManifestComponent<TopologyManifest> {
  /** @internal */
  static readonly kind = TOPOLOGY.schemaReplication;

  constructor(name: string, args: SchemaReplicationArgs, opts?: pulumi.ComponentResourceOptions) {
    super(TOPOLOGY.schemaReplication, name, args, opts);
  }
}
