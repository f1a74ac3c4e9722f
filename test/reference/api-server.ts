/** Lets a real API server validate objects and add its defaults. Nothing but namespaces is ever stored. */
import { execa } from "execa";
import { differences } from "../../components/core/compare.ts";
import type { KubeObject } from "../../components/core/objects.ts";

async function kubectl(args: string[], items?: KubeObject[]): Promise<string> {
  // Without it kubectl would fall back on whichever cluster the user last worked with.
  if (!process.env.KUBECONFIG) throw new Error("KUBECONFIG is not set. Run these tests with `npm run test:reference`.");
  const input = items ? JSON.stringify({ apiVersion: "v1", kind: "List", items }) : "";
  return (await execa("kubectl", args, { input })).stdout;
}

/** Creates those that are missing, and returns the function that removes them again. */
export async function ensureNamespaces(names: string[]): Promise<() => Promise<void>> {
  const existing = (await kubectl(["get", "namespaces", "--output=name"])).split("\n");
  const missing = names.filter((name) => !existing.includes(`namespace/${name}`));
  if (missing.length === 0) return async () => {};
  const namespaces = missing.map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
  await kubectl(["create", "--filename=-"], namespaces);
  return async () => void (await kubectl(["delete", "namespaces", ...missing]));
}

/** The objects as the server would store them, in the order given. */
export async function dryRun(objects: KubeObject[]): Promise<KubeObject[]> {
  const output = await kubectl(
    ["apply", "--server-side", "--dry-run=server", "--output=json", "--filename=-"],
    objects,
  );
  const result = JSON.parse(output) as KubeObject;
  return result.kind === "List" ? (result.items as KubeObject[]) : [result];
}

/** What was sent and did not come back as sent. Pulumi would report each as drift on every pass. */
export function notKept(sent: KubeObject[], stored: KubeObject[]) {
  return differences(stored, sent).filter(({ to }) => to !== undefined);
}
