export const NODE_NAME = "sandbox";
export const NODE_ADDRESS = "10.244.0.1";
export const POD_RANGE = "10.244.0.0/24";
export const SERVICE_RANGE = "10.96.0.0/16";
export const API_SERVICE_ADDRESS = "10.96.0.1";
export const CLUSTER_DOMAIN = "cluster.local";
export const CONTEXT = "sandbox";
/** The fake AlloyDB API's, on the node's address and on the sandbox's loopback. */
export const ALLOYDB_PORT = 8700;
