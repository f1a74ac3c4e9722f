import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { KubeConfig } from "#client";
import { parse } from "yaml";
import { HoldfastError } from "../../core/findings.ts";
import { type Connection, isKubeconfigText } from "./connection.ts";

export function loadKubeconfig({ kubeconfig, context }: Connection): KubeConfig {
  const config = new KubeConfig();
  try {
    if (!kubeconfig) config.loadFromDefault();
    else if (isKubeconfigText(kubeconfig)) config.loadFromString(kubeconfig);
    else config.loadFromFile(expanded(kubeconfig));
    if (!kubeconfig || !isKubeconfigText(kubeconfig))
      addTokenFiles(config, kubeconfig ? [expanded(kubeconfig)] : usualFiles());
  } catch (error) {
    // A parser's message quotes the lines around the fault, which may hold a token.
    const reason = (error as Error).message.split("\n")[0];
    throw new HoldfastError(`The kubeconfig cannot be read (${reason}). Check it with \`kubectl config view\`.`);
  }
  if (context === undefined) return config;
  if (!config.getContextObject(context)) {
    throw new HoldfastError(
      `The kubeconfig has no context "${context}". Name one that \`kubectl config get-contexts\` lists.`,
    );
  }
  config.setCurrentContext(context);
  return config;
}

function expanded(path: string): string {
  return path.replace(/^~(?=\/)/, homedir());
}

function usualFiles(): string[] {
  return (process.env.KUBECONFIG || join(homedir(), ".kube/config")).split(delimiter).filter(existsSync);
}

/** kubectl's `tokenFile` is how a pod names its own rotating token. The library knows it only under another key. */
function addTokenFiles(config: KubeConfig, files: string[]): void {
  for (const file of files) {
    const text = readFileSync(file, "utf8");
    if (!text.includes("tokenFile")) continue;
    const { users = [] } = parse(text) as { users?: { name: string; user?: { tokenFile?: string } }[] };
    for (const { name, user } of users) {
      const tokenFile = user?.tokenFile && resolve(dirname(file), user.tokenFile);
      if (tokenFile) Object.assign(config.getUser(name) ?? {}, { authProvider: { config: { tokenFile } } });
    }
  }
}
