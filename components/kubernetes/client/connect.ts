import type { Cluster } from "../../core/cluster.ts";
import type { Connection } from "./connection.ts";

/** Makes no request. The client library is slow to load, so nothing else imports it at run time. */
export async function connect(connection: Connection): Promise<Cluster> {
  const { ClusterClient } = await import("./cluster.ts");
  return new ClusterClient(connection);
}
