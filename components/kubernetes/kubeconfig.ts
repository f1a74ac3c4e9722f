import { homedir } from "node:os";
import { KubeConfig } from "#client";
import { type Connection, isKubeconfigText } from "./connection.ts";
import { HoldfastError } from "./findings.ts";

export function loadKubeconfig({ kubeconfig, context }: Connection): KubeConfig {
  const config = new KubeConfig();
  try {
    if (!kubeconfig) config.loadFromDefault();
    else if (isKubeconfigText(kubeconfig)) config.loadFromString(kubeconfig);
    else config.loadFromFile(kubeconfig.replace(/^~(?=\/)/, homedir()));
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
