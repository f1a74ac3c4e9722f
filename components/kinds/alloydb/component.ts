/**
 * AlloyDB for anyone's own program. References must be `external`; `name` gives the value for one.
 *
 * @example
 * const cluster = new AlloyDBCluster("main", { spec: { projectRef, location, networkRef } });
 * new AlloyDBInstance("primary", { spec: { clusterRef: { external: cluster.name }, instanceType: "PRIMARY" } });
 */
import type * as pulumi from "@pulumi/pulumi";
import type { ArgsWithSpec } from "../../runtime/arguments.ts";
import { ManifestComponent } from "../../runtime/component.ts";
import { clusterKind, instanceKind, userKind } from "./index.ts";
import type * as schema from "./schema/index.ts";
import { resolve } from "./wanted.ts";

export type AlloyDBClusterArgs = ArgsWithSpec<schema.ClusterSpecInput>;
export type AlloyDBInstanceArgs = ArgsWithSpec<schema.InstanceSpecInput>;
export type AlloyDBUserArgs = ArgsWithSpec<schema.UserSpecInput>;

abstract class AlloyComponent<M extends schema.AlloyManifest> extends ManifestComponent<M> {
  /** Its full name in Google. */
  readonly name: pulumi.Output<string> = this.output("name", ({ manifest, all }) => resolve(manifest, all).name);
}

/** An AlloyDB cluster. It outlives the component, unless that has `holdfast.dev/delete-data`. */
export class AlloyDBCluster extends AlloyComponent<schema.ClusterManifest> {
  /** @internal */
  static readonly kind = clusterKind;

  constructor(name: string, args: AlloyDBClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    super(clusterKind, name, args, opts);
  }
}

/** An instance of an AlloyDB cluster. */
export class AlloyDBInstance extends AlloyComponent<schema.InstanceManifest> {
  /** @internal */
  static readonly kind = instanceKind;

  /** Its private address. An instance that is reached through Private Service Connect has none. */
  readonly ipAddress: pulumi.Output<string> = this.output("ipAddress", ({ nodes }) => {
    const instance = Object.entries(nodes).find(([key]) => key.startsWith("instance/"))?.[1];
    return (instance as { ipAddress?: pulumi.Output<string> } | undefined)?.ipAddress ?? "";
  });

  constructor(name: string, args: AlloyDBInstanceArgs, opts?: pulumi.ComponentResourceOptions) {
    super(instanceKind, name, args, opts);
  }
}

/** A database user of an AlloyDB cluster. */
export class AlloyDBUser extends AlloyComponent<schema.UserManifest> {
  /** @internal */
  static readonly kind = userKind;

  constructor(name: string, args: AlloyDBUserArgs, opts?: pulumi.ComponentResourceOptions) {
    super(userKind, name, args, opts);
  }
}
