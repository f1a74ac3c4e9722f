import { z } from "zod";
import type { Cluster } from "./cluster.ts";

export const connectionSchema = z.object({
  /** A kubeconfig's path or its text. Left out, the usual places are read. */
  kubeconfig: z.string().optional(),
  /** Left out, the kubeconfig's current context. */
  context: z.string().optional(),
});

export type Connection = z.infer<typeof connectionSchema>;

export function isKubeconfigText(kubeconfig: string): boolean {
  return /^\s*\{|\n/.test(kubeconfig);
}

/** Makes no request. The client library is slow to load, so nothing else imports it at run time. */
export async function connect(connection: Connection): Promise<Cluster> {
  const { Cluster } = await import("./cluster.ts");
  return new Cluster(connection);
}
