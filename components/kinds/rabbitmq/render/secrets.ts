import type { V1Secret } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import { encodeValues } from "../../../core/secrets.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { advertisedPorts } from "./listeners.ts";
import { childMetadata } from "./metadata.ts";
import { namesOf } from "./names.ts";
import { tlsOf } from "./settings.ts";

export const COOKIE_KEY = ".erlang.cookie";
export const DEFAULT_USER_FILE = "default_user.conf";

export type Secret = Rendered<V1Secret> & { data: Record<string, string> };

export interface User {
  username: string;
  password: string;
}

function secret(manifest: RabbitmqManifest, name: string, values: Record<string, string>): Secret {
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: childMetadata(manifest, name),
    type: "Opaque",
    data: encodeValues(values),
  };
}

export function renderCookie(manifest: RabbitmqManifest, cookie: string): Secret {
  return secret(manifest, namesOf(manifest.metadata.name).cookie, { [COOKIE_KEY]: cookie });
}

export function renderDefaultUser(manifest: RabbitmqManifest, { username, password }: User): Secret {
  const { name, namespace } = manifest.metadata;
  const host = `${name}.${namespace}.svc`;
  const ports = advertisedPorts(manifest);
  const scheme = tlsOf(manifest).enabled ? "amqps" : "amqp";
  const login = [username, password].map((part) => encodeURIComponent(part.toWellFormed())).join(":");
  return secret(manifest, namesOf(name).defaultUser, {
    username,
    password,
    [DEFAULT_USER_FILE]: `default_user = ${username}\ndefault_pass = ${password}\n`,
    provider: "rabbitmq",
    type: "rabbitmq",
    host,
    ...ports,
    connection_string: `${scheme}://${login}@${host}:${ports.port}/`,
  });
}
