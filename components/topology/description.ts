/** What sets one topology kind apart. Everything else is shared. */
import type { z } from "zod";
import type { Finding } from "../kubernetes/findings.ts";
import type { Manifest } from "../kubernetes/format.ts";
import type { Context } from "../kubernetes/kind.ts";
import type { KubeObject, ObjectRef } from "../kubernetes/objects.ts";
import type { Address } from "./address.ts";
import type { BaseSpec, TopologyManifest } from "./schema.ts";

/** A broker's management API. Paths start below `/api`. */
export interface Api {
  /** Nothing, for a 404 alone. */
  get<Body>(path: string): Promise<Body | undefined>;
  send(method: "PUT" | "POST", path: string, body: object): Promise<void>;
  /** Deleting what is already gone succeeds. */
  delete(path: string): Promise<void>;
}

/** What is compared between manifest and broker, under the manifest's field names. It shows in plans. */
export type Settings = Record<string, unknown>;

/** A `passwordHash`, even an empty one, wins over a `password`. */
export interface Login {
  username: string;
  password?: string;
  passwordHash?: string;
}

/** A spec, with what it leaves to a Secret. */
export interface Subject<Spec> {
  spec: Spec;
  login?: Login;
}

export type Lookup = Pick<Context, "live" | "declared" | "openEnded">;

/** When a removal leaves the thing in the broker. */
export interface Keep {
  always?: boolean;
  withMessages?: boolean;
  withConsumers?: boolean;
}

export interface Description<Spec extends BaseSpec = BaseSpec> {
  kind: string;
  spec: z.ZodType<Spec>;
  check?(spec: Spec): Finding[];
  /** Nothing while it depends on a `login` that is not given. */
  address(subject: Subject<Spec>): Address | undefined;
  settings(spec: Spec): Settings;
  /** Its settings cannot change without deleting it. */
  fixed?: boolean;
  keep?(spec: Spec): Keep;
  /** The broker's settings, or nothing if it is absent. */
  read(api: Api, address: Address, subject: Subject<Spec>): Promise<Settings | undefined>;
  write(api: Api, address: Address, subject: Subject<Spec>): Promise<void>;

  /** Manifests that come first, beyond the cluster and what follows from the address. */
  needs?(manifest: TopologyManifest<Spec>, all: readonly Manifest[]): ObjectRef[];
  /** Gives a login even when it refuses, so that there is always an address. */
  login?(manifest: TopologyManifest<Spec>, lookup: Lookup): Promise<{ login?: Login; findings: Finding[] }>;
  /** The Secret that it makes. Without a login, as `render` shows it. */
  secret?(manifest: TopologyManifest<Spec>, login?: Login): KubeObject | undefined;
}
