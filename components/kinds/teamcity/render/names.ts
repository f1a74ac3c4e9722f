/** Names and labels that the operator's objects have, and that ours must therefore keep. */

export const SERVER_CONTAINER = "teamcity-server";

export const ROLE_LABEL = "teamcity.jetbrains.com/role";
export const NODE_LABEL = "teamcity.jetbrains.com/node-name";
export type Role = "main" | "secondary" | "update-with-ro";

export const UPDATE_POLICY_ANNOTATION = "teamcity.jetbrains.com/update-policy";
export const RECREATE_ANNOTATION = "teamcity.jetbrains.com/allow-sts-recreate";
export const FINALIZER = "teamcity.jetbrains.com/finalizer";

export const SERVER_OPTS = "TEAMCITY_SERVER_OPTS";
export const DATA_PATH = "TEAMCITY_DATA_PATH";
export const NODE_ID_PROPERTY = "teamcity.server.nodeId";
export const RESPONSIBILITIES_PROPERTY = "teamcity.server.responsibilities";

// A pod is labelled `<StatefulSet>-<hash of 10>`, and a label holds 63 characters.
export const MAX_NODE_NAME_LENGTH = 52;

/** The labels that every child and every pod has, whatever the manifest's own say. */
export function identityLabelsOf(name: string): Record<string, string> {
  return {
    "app.kubernetes.io/name": name,
    "app.kubernetes.io/component": "teamcity-server",
    "app.kubernetes.io/part-of": "teamcity",
  };
}

export function replicaNameOf(mainName: string): string {
  return `${mainName}-update-replica`;
}

export function podNameOf(nodeName: string): string {
  return `${nodeName}-0`;
}

/** The server's context path, such as `/teamcity`, as a probe's path gives it away. */
export function contextPathOf(probePath = ""): string {
  return /^(.*)\/healthCheck\//.exec(probePath)?.[1] ?? "";
}

export function readyPathBeside(probePath?: string): string {
  return `${contextPathOf(probePath)}/healthCheck/ready`;
}
