/** What an environment's manifests are read from. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ReadOptions } from "../manifests/read.ts";
import { type Folder, repositoryOf } from "../manifests/sources/folder.ts";
import { type Settings, STACKS } from "./settings.ts";

/** Those that its settings list, and its own, which it needs only without any other. */
export function foldersOf(root: string, name: string, settings: Settings | undefined): Folder[] {
  const listed = (settings?.folders ?? []).map(({ path, namespace, helm }) => ({
    path: join(root, path),
    namespace,
    helm: helm && { ...helm, valuesFiles: helm.valuesFiles?.map((file) => join(root, file)) },
  }));
  const path = join(root, STACKS, name);
  // Settings that cannot be read may list others.
  return (listed.length > 0 || !settings) && !existsSync(path) ? listed : [...listed, { path }];
}

/** `config` is the stack's, decrypted. Without it a secret variable has a stand-in. */
export function readOptionsOf(root: string, settings?: Settings, config?: Record<string, string>): ReadOptions {
  const decrypted = JSON.parse(config?.["holdfast:variables"] ?? "{}") as Partial<Record<string, string | number>>;
  const variables = Object.entries(settings?.variables ?? {}).map(
    ([name, variable]) =>
      [name, variable.secret ? { secret: true, value: decrypted[name]?.toString() } : variable] as const,
  );
  return { repository: repositoryOf(root), variables: settings?.variables && new Map(variables) };
}

export function hasSecretVariables({ variables = {} }: Settings): boolean {
  return Object.values(variables).some(({ secret }) => secret);
}
