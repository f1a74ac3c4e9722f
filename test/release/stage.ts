/** The projects and clusters that a release is recorded on, and that its recording is played back on. */
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { brotliCompressSync, brotliDecompressSync } from "node:zlib";
import type { KubeObject } from "../../components/core/objects.ts";
import { ClusterClient } from "../../components/kubernetes/client/cluster.ts";
import type { JsonObject } from "../../components/kubernetes/schema/values.ts";
import { ControlPlane } from "../../sandbox/control-planes.ts";
import { Google } from "../support/alloydb.ts";
import { eventually, TestProject } from "../support/project.ts";
import { credentialsOf } from "../support/rabbitmq.ts";

export const FIXTURES = join(import.meta.dirname, "../cluster/fixtures");
export const EDGE_KUBECONFIG = "edge.kubeconfig";
export const RECORDS = ".holdfast/service/records";

/** A user's own provider takes the sandbox's kubeconfig from the environment, and puts its path in state. */
const KUBECONFIG = "<kubeconfig>";

/** State holds each schedule's runner twice, which gzip's window is too small to notice. */
export function packState(state: string): Buffer {
  return brotliCompressSync(state.replaceAll(process.env.KUBECONFIG!, KUBECONFIG));
}

export function unpackState(packed: Buffer): string {
  return brotliDecompressSync(packed).toString().replaceAll(KUBECONFIG, process.env.KUBECONFIG!);
}

/** What a release left outside Pulumi's state. */
export interface Live {
  /** What steps and runners wrote on objects that state has. */
  patches: KubeObject[];
  /** The objects that they made. */
  objects: KubeObject[];
  /** By claim and then by name, in base64. */
  files: Record<string, Record<string, string>>;
  /** The broker's. */
  definitions: unknown;
  /** As they were sent, oldest first. */
  google: JsonObject[];
  /** By schedule, the names that `backup list` gave. */
  backups: Record<string, string[]>;
}

export type Stage = Awaited<ReturnType<typeof openStage>>;

export async function openStage(version: string) {
  const name = `release-${version.replaceAll(".", "-")}`;
  const projects = {
    environment: await TestProject.named(name),
    program: await TestProject.named(`${name}-own`),
    service: await TestProject.named(`${name}-served`),
  };
  const { environment } = projects;
  const [plane, google] = [new ControlPlane(), new Google(name)];
  // The names are in state, so they are those of any earlier run in this sandbox.
  await eventually(async () => {
    for (const project of Object.values(projects))
      if (await project.cluster.get({ apiVersion: "v1", kind: "Namespace", name: project.name }))
        throw new Error(`The namespace ${project.name} is still there.`);
  });
  await plane.start();
  await cp(plane.kubeconfig, join(environment.root, EDGE_KUBECONFIG));

  return {
    projects,
    google,
    edge: new ClusterClient({ context: "sandbox", kubeconfig: plane.kubeconfig }),
    /** Exports the broker's definitions, or imports these. */
    async definitions(imported?: unknown): Promise<string> {
      const { username, password, host } = await credentialsOf(environment);
      const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}`, "content-type": "application/json" };
      const request = imported === undefined ? {} : { method: "POST", body: JSON.stringify(imported) };
      const response = await fetch(`http://${host}:15672/api/definitions`, { headers, ...request });
      if (!response.ok) throw new Error(`The broker answered ${response.status}: ${await response.text()}`);
      return response.text();
    },
    async close(): Promise<void> {
      await plane.stop();
      for (const each of Object.keys((await google.set()).stored).filter((key) =>
        /(clusters|backups)\/[^/]+$/.test(key),
      ))
        await google.byHand("DELETE", each, { force: "true" });
      for (const project of Object.values(projects)) {
        await project.pulumi("stack", "rm", "--yes", "--force");
        await project.dispose();
      }
    },
  };
}

interface Exported {
  deployment: { resources: { urn: string; type: string; inputs?: KubeObject }[] };
}

/** The Kubernetes objects in a project's state. */
export async function objectsOf(project: TestProject): Promise<{ object: KubeObject; onEdge: boolean }[]> {
  const { stdout } = await project.pulumi("stack", "export", "--show-secrets");
  const open = (_key: string, value: { plaintext?: string } | null) =>
    value?.plaintext ? (JSON.parse(value.plaintext) as unknown) : value;
  return (JSON.parse(stdout, open) as Exported).deployment.resources.flatMap(({ urn, type, inputs }) =>
    type.startsWith("kubernetes:") ? { object: inputs!, onEdge: urn.includes("::edge/") } : [],
  );
}
