/** A TeamCity whose database is an AlloyDB instance and user of the same environment. Pure. */
import { fieldOfOption, type Option, optionOf, TEXT } from "../../core/annotations.ts";
import { type Finding, refusal } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import type { KubeObject } from "../../core/objects.ts";
import { encodeValues } from "../../core/secrets.ts";
import { clusterIn, idIn, type InstanceManifest, resolve, Resolver, type UserManifest } from "../alloydb/api.ts";
import { DATABASE_KEYS } from "./render/environment.ts";
import { identityLabelsOf } from "./render/names.ts";
import type { TeamCityManifest } from "./schema/index.ts";

export const DATABASE_OPTIONS: Record<string, Option> = {
  "database-instance": TEXT,
  "database-user": TEXT,
  "database-name": {
    accepts: (value) => /^[\w-]{1,63}$/.test(value),
    expected: () => 'at most 63 letters, digits, "_" and "-"',
  },
};

export interface Database {
  instance: InstanceManifest;
  user: UserManifest;
  /** The instance's name in Google. */
  host: string;
  login: string;
  name: string;
  secret: string;
}

export function databaseOf(
  manifest: TeamCityManifest,
  all: readonly Manifest[],
): { database?: Database; findings: Finding[] } {
  const [instanceName, userName, name] = Object.keys(DATABASE_OPTIONS).map((option) => optionOf(manifest, option));
  if (!instanceName && !userName && !name) return { findings: [] };
  const refuse = (option: string, message: string, fix: string) => ({
    findings: [refusal(fieldOfOption(option), message, fix)],
  });
  const { secret } = manifest.spec.databaseSecret;
  if (!instanceName || !userName || !secret) {
    const fix =
      "Set holdfast.dev/database-instance, holdfast.dev/database-user, and spec.databaseSecret.secret for the Secret to make.";
    return refuse("database-instance", "A database from AlloyDB needs three names.", fix);
  }

  const resolver = new Resolver(manifest, all);
  const instance = resolver.find("AlloyDBInstance", { name: instanceName }, fieldOfOption("database-instance")) as
    InstanceManifest | undefined;
  const user = resolver.find("AlloyDBUser", { name: userName }, fieldOfOption("database-user")) as
    UserManifest | undefined;
  if (!instance || !user)
    return { findings: resolver.findings.map((finding) => ({ ...finding, fix: "Add its manifest." })) };
  const [host, role] = [resolve(instance, all), resolve(user, all)];
  if (host.body.instanceType !== "PRIMARY")
    return refuse("database-instance", "TeamCity cannot write to this instance.", "Name a PRIMARY one.");
  if (clusterIn(host.name) !== clusterIn(role.name))
    return refuse("database-user", "This user is in another cluster than the instance.", "Name one of the same.");
  if (!user.spec.password)
    return refuse("database-user", "This user has no password.", "Name an ALLOYDB_BUILT_IN user that has one.");
  return {
    database: { instance, user, host: host.name, login: idIn(role.name), name: name ?? "postgres", secret },
    findings: [],
  };
}

/** It has no `connectionUrl` here: a step writes that, once Google has given the instance an address. */
export function databaseSecretOf(
  { metadata }: TeamCityManifest,
  { secret, login }: Database,
  password: string,
): KubeObject {
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: secret, namespace: metadata.namespace, labels: identityLabelsOf(metadata.name) },
    data: encodeValues({ [DATABASE_KEYS.TEAMCITY_DB_USER]: login, [DATABASE_KEYS.TEAMCITY_DB_PASSWORD]: password }),
  };
}
