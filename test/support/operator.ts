/** Lays objects down as an operator leaves them. No operator runs: its resource, webhooks and Deployment are inert. */
import { execa } from "execa";
import { expect } from "vitest";
import { absent } from "../../components/core/errors.ts";
import type { KubeObject } from "../../components/core/objects.ts";
import { ClusterClient } from "../../components/kubernetes/client/cluster.ts";
import { eventually, type TestProject } from "./project.ts";

function crdNameOf({ apiVersion, kind }: KubeObject): string {
  return `${kind.toLowerCase().replace(/y$/, "ie")}s.${apiVersion.split("/")[0]}`;
}

/** Installs the CRD and the resource, and creates `children` as owned by it, under the field manager `manager`. */
export async function layDown(
  project: TestProject,
  resource: KubeObject,
  finalizer: string,
  children: (owner: object) => KubeObject[],
) {
  const { apiVersion, kind } = resource;
  const [group, version] = apiVersion.split("/");
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const create = async (object: object) => {
    const args = [
      "create",
      "--namespace",
      project.name,
      "--field-manager",
      "manager",
      "--output",
      "json",
      "--filename",
      "-",
    ];
    return JSON.parse((await execa("kubectl", args, { input: JSON.stringify(object) })).stdout) as {
      metadata: { uid: string };
    };
  };
  await project.cluster.apply({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: crdNameOf(resource) },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural: crdNameOf(resource).split(".")[0] },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  });
  await project.kubectl("wait", "--for=condition=Established", `crd/${crdNameOf(resource)}`);
  const { metadata } = await create({ ...resource, metadata: { ...resource.metadata, finalizers: [finalizer] } });
  // If the test fails before adoption, the finalizer would hold up the CRD's deletion in the next one.
  const ref = { apiVersion, kind, name: resource.metadata.name, namespace: project.name };
  project.cleanUps.push(() => new ClusterClient({}).patch(ref, { metadata: { finalizers: null } }).catch(absent));
  const owner = {
    apiVersion,
    kind,
    name: resource.metadata.name,
    uid: metadata.uid,
    controller: true,
    blockOwnerDeletion: true,
  };
  for (const child of children(owner))
    await create({ ...child, metadata: { ...child.metadata, ownerReferences: [owner] } });
  await create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "canary", ownerReferences: [owner] } });
}

/** Deletes the CRD, and returns once the garbage collector has taken what the resource still owned. */
export async function removeOperator(project: TestProject, resource: KubeObject): Promise<void> {
  await project.kubectl("delete", "crd", crdNameOf(resource), "--timeout=60s");
  await eventually(async () => expect(await project.uids("ConfigMap")).not.toHaveProperty("canary"));
}

/** A Deployment that looks like the operator's. Its image cannot be had, so nothing runs. */
export async function pretendToRun(project: TestProject, image: string): Promise<void> {
  await project.kubectl("create", "deployment", "operator", "--image", image);
}

export async function stopPretending(project: TestProject): Promise<void> {
  await project.kubectl("scale", "deployment/operator", "--replicas=0");
  await eventually(async () =>
    expect((await project.get("Deployment", "operator")).status).not.toHaveProperty("replicas"),
  );
}
