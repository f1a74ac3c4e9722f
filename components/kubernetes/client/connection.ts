/** How a cluster is reached. */
import { z } from "zod";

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
