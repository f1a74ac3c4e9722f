/**
 * AlloyDB for anyone's own program. References must be `external`; `name` gives the value for one.
 *
 * @example
 * const cluster = new AlloyDBCluster("main", { spec: { projectRef, location, networkRef } });
 * new AlloyDBInstance("primary", { spec: { clusterRef: { external: cluster.name }, instanceType: "PRIMARY" } });
 */
import type * as pulumi from "@pulumi/pulumi";
import { type ArgsWithSpec, ManifestComponent } from "../../runtime/component.ts";
import { clusterKind, instanceKind, userKind } from "./index.ts";
import type * as schema from "./schema/index.ts";
import { resolve } from "./wanted.ts";

export type AlloyDBClusterArgs = ArgsWithSpec<schema.ClusterSpecInput>;
export type AlloyDBInstanceArgs = ArgsWithSpec<schema.InstanceSpecInput>;
export type AlloyDBUserArgs = ArgsWithSpec<schema.UserSpecInput>;

abstract class AlloyComponent<M extends schema.AlloyManifest> extends ManifestComponent<M> {
  /** Its full name in Google. */
  readonly name: pulumi.Output<string> = this.derive((manifest) => resolve(manifest, []).name);
}

export class AlloyDBCluster extends AlloyComponent<schema.ClusterManifest> {
  constructor(name: string, args: AlloyDBClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    super(clusterKind, name, args, opts);
  }
}

export class AlloyDBInstance extends AlloyComponent<schema.InstanceManifest> {
  constructor(name: string, args: AlloyDBInstanceArgs, opts?: pulumi.ComponentResourceOptions) {
    super(instanceKind, name, args, opts);
  }
}

export class AlloyDBUser extends AlloyComponent<schema.UserManifest> {
  constructor(name: string, args: AlloyDBUserArgs, opts?: pulumi.ComponentResourceOptions) {
    super(userKind, name, args, opts);
  }
}
