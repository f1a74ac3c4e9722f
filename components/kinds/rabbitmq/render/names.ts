export const BROKER_CONTAINER = "rabbitmq";
export const SETUP_CONTAINER = "setup-container";
export const DATA_VOLUME = "persistence";
export const COOKIE_VOLUME = "rabbitmq-erlang-cookie";

/** The names of a cluster's children. Node names and claims derive from them, so they can never change. */
export function namesOf(clusterName: string) {
  return {
    service: clusterName,
    nodesService: `${clusterName}-nodes`,
    cookie: `${clusterName}-erlang-cookie`,
    defaultUser: `${clusterName}-default-user`,
    pluginsConf: `${clusterName}-plugins-conf`,
    serverConf: `${clusterName}-server-conf`,
    serviceAccount: `${clusterName}-server`,
    role: `${clusterName}-peer-discovery`,
    roleBinding: `${clusterName}-server`,
    statefulSet: `${clusterName}-server`,
    disruptionBudget: `${clusterName}-server`,
    versionPod: `${clusterName}-version-check`,
  };
}
