/** Reads a kubeconfig as kubectl does, where the library's own way differs. */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import type { User } from "@kubernetes/client-node";
import { KubeConfig } from "#client";
import { uniqBy } from "es-toolkit/array";
import { parse } from "yaml";
import { HoldfastError } from "../../core/findings.ts";
import { type Connection, isKubeconfigText } from "./connection.ts";
import { execAuthenticator, type ExecConfig } from "./exec-plugin.ts";
import { proxyFor } from "./proxy.ts";

export function loadKubeconfig({ kubeconfig, context }: Connection): KubeConfig {
  const config = new KubeConfig();
  try {
    const parts =
      kubeconfig && isKubeconfigText(kubeconfig) ? [partOf(kubeconfig, ".")] : filesOf(kubeconfig).map(partIn);
    // In a pod, the library finds its ServiceAccount.
    if (parts.length === 0) config.loadFromDefault();
    else merge(parts, config);
  } catch (error) {
    // A parser's message quotes the lines around the fault, which may hold a token.
    const reason = (error as Error).message.split("\n")[0];
    throw new HoldfastError(`The kubeconfig cannot be read (${reason}). Check it with \`kubectl config view\`.`);
  }
  if (context !== undefined) choose(context, config);
  const [cluster, user] = [config.getCurrentCluster(), config.getCurrentUser()];
  if (cluster && user?.exec) {
    config.addAuthenticator(execAuthenticator(user.exec as ExecConfig, cluster));
    Object.assign(user, { exec: undefined });
  }
  return config;
}

function filesOf(given: string | undefined): string[] {
  if (given) return [given.replace(/^~(?=\/)/, homedir())];
  const listed = (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  const existing = (listed.length > 0 ? listed : [join(homedir(), ".kube/config")]).filter(existsSync);
  return existing.length > 0 ? existing : listed;
}

const partIn = (file: string) => partOf(readFileSync(file, "utf8"), dirname(resolve(file)));

/** An entry that is incomplete matters only if it is used. Paths are from the file's folder. */
function partOf(text: string, folder: string): KubeConfig {
  const written = (parse(text, { uniqueKeys: false }) ?? {}) as {
    users?: { name: string; user?: { tokenFile?: string } }[] | null;
  };
  const part = new KubeConfig();
  part.loadFromString(JSON.stringify(written), { onInvalidEntry: "filter" });
  part.makePathsAbsolute(folder);
  part.users = part.users.map((user): User => {
    const [exec, own] = [user.exec as ExecConfig | undefined, written.users?.find(({ name }) => name === user.name)];
    // kubectl's `tokenFile` is how a pod names its own rotating token. The library knows it only under another key.
    const tokenFile = own?.user?.tokenFile && resolve(folder, own.user.tokenFile);
    const command = exec?.command && basename(exec.command) !== exec.command && resolve(folder, exec.command);
    return {
      ...user,
      ...(tokenFile && { authProvider: { config: { tokenFile } } }),
      ...(command && { exec: { ...exec, command } }),
    };
  });
  return part;
}

/** The first file to have a name wins. */
function merge(parts: KubeConfig[], into: KubeConfig): void {
  const all = <Entry extends { name: string }>(entriesOf: (part: KubeConfig) => Entry[]) =>
    uniqBy(parts.flatMap(entriesOf), ({ name }) => name);
  into.loadFromOptions({
    clusters: all((part) => part.clusters).map((each) => ({
      ...each,
      proxyUrl: each.proxyUrl || proxyFor(each.server),
    })),
    users: all((part) => part.users),
    contexts: all((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? "",
  });
}

function choose(context: string, config: KubeConfig): void {
  const { cluster } = config.getContextObject(context) ?? {};
  if (cluster === undefined) {
    throw new HoldfastError(
      `The kubeconfig has no context "${context}". Name one that \`kubectl config get-contexts\` lists.`,
    );
  }
  if (!config.getCluster(cluster))
    throw new HoldfastError(
      `The kubeconfig has no server for the cluster "${cluster}" of the context "${context}". Add it.`,
    );
  config.setCurrentContext(context);
}
