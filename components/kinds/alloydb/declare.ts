/** The only file that loads `@pulumi/gcp`, and it does so when a resource is declared. */
import { createRequire } from "node:module";
import type * as gcp from "@pulumi/gcp";
import type * as Pulumi from "@pulumi/pulumi";
import update from "es-toolkit/compat/update";
import type { CloudResource, ProviderMaker } from "../../core/parts.ts";
import { concealedPathsOf } from "../../core/sensitive.ts";
import type { Applied } from "./checkpoint.ts";
import { MAPS } from "./fields.ts";
import type { Arguments } from "./render.ts";

const require = createRequire(import.meta.url);
const pulumi = () => require("@pulumi/pulumi") as typeof Pulumi;

/** With the stack's `gcp:` settings, as the default provider would have them. The SDK's class would encode them twice. */
export const provider: ProviderMaker = (opts) => {
  const { ProviderResource, runtime, secret } = pulumi();
  const settings = Object.entries(runtime.allConfig()).flatMap(([key, value]) => {
    const isSecret = /token|credentials/i.test(key);
    return key.startsWith("gcp:") ? [[key.slice("gcp:".length), isSecret ? secret(value) : value] as const] : [];
  });
  const { version } = require("@pulumi/gcp/package.json") as { version: string };
  return new (class extends ProviderResource {})("gcp", "google", Object.fromEntries(settings), { ...opts, version });
};

export function declarer(
  { sort, name: id, deletes }: Applied,
  { args: plain, ignoreChanges }: Arguments,
  exists: boolean,
  password?: string,
): CloudResource["declare"] {
  return (name, { ignoreChanges: paused, ...given }) => {
    const { Cluster, Instance, User } = require("@pulumi/gcp/alloydb/index.js") as typeof gcp.alloydb;
    const opts = {
      ...given,
      // The provider never looks first, and would overwrite a user. The engine imports only what its state lacks.
      import: exists ? id : undefined,
      ignoreChanges: paused
        ? [...ignoreChanges, ...Object.keys(plain), ...(sort === "user" ? [] : MAPS)]
        : ignoreChanges,
      retainOnDelete: !deletes || given.retainOnDelete,
    };
    const args = structuredClone(plain);
    for (const path of concealedPathsOf(plain)) update(args, [...path], (value: unknown) => pulumi().secret(value));
    const secret = password === undefined ? undefined : pulumi().secret(password);
    if (sort === "instance") return new Instance(name, args as unknown as gcp.alloydb.InstanceArgs, opts);
    if (sort === "user")
      return new User(name, { ...(args as unknown as gcp.alloydb.UserArgs), password: secret }, opts);
    const initialUser = secret && { ...(args.initialUser as object), password: secret };
    return new Cluster(name, { ...(args as unknown as gcp.alloydb.ClusterArgs), initialUser }, opts);
  };
}
