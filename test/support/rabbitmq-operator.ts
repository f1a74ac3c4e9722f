import type { KubeObject } from "../../components/core/objects.ts";
import { newCookie, newPassword, newUsername } from "../../components/kinds/rabbitmq/credentials.ts";
import { OPERATOR } from "../../components/kinds/rabbitmq/operator.ts";
import { renderCluster } from "../../components/kinds/rabbitmq/render/index.ts";
import { rabbitmqClusterSchema } from "../../components/kinds/rabbitmq/schema/index.ts";
import { layDown } from "./operator.ts";
import type { TestProject } from "./project.ts";
import { NEWER } from "./rabbitmq.ts";

const BOOKKEEPING = { "rabbitmq.com/version": "4.2.5", "rabbitmq.com/erlang-version": "27.3.4" };

/**
 * Runs `resource` as the operator would have. The objects are holdfast's rendering, which the reference comparison
 * shows to be the operator's, with the listed differences put back. An `older` operator tied the claims to the
 * resource, and gave the init container other resources.
 */
export async function runAsOperator(project: TestProject, resource: KubeObject, { older = false } = {}): Promise<void> {
  const placed = { ...resource, metadata: { ...resource.metadata, namespace: project.name } };
  const known = { image: NEWER, cookie: newCookie(), user: { username: newUsername(), password: newPassword() } };
  const rendered = renderCluster(rabbitmqClusterSchema.parse(placed), known);
  const { spec } = rendered.statefulSet;
  spec.template.metadata = {
    ...spec.template.metadata,
    annotations: { "rabbitmq.com/lastRestartAt": "2026-01-01T00:00:00Z" },
  };
  spec.persistentVolumeClaimRetentionPolicy = older ? undefined : { whenDeleted: "Delete", whenScaled: "Retain" };
  if (older) spec.template.spec.initContainers![0]!.resources = { limits: { cpu: "100m", memory: "500Mi" } };

  await project.kubectl("create", "namespace", project.name);
  const annotated = { ...placed, metadata: { ...placed.metadata, annotations: BOOKKEEPING } };
  await layDown(project, annotated, OPERATOR.finalizer, (owner) => {
    if (older)
      Object.assign(spec.volumeClaimTemplates![0]!.metadata!, {
        ownerReferences: [{ ...owner, blockOwnerDeletion: false }],
      });
    return Object.values<KubeObject>({ ...rendered }).map((child) => ({
      ...child,
      metadata: { ...child.metadata, annotations: BOOKKEEPING },
    }));
  });
  await project.kubectl("rollout", "status", "statefulset/r-server", "--timeout=300s");
}

/** What an adoption must leave as it is. */
export async function identityOf(project: TestProject) {
  const { "r-server-0": pod } = await project.uids("Pod");
  const secrets = await Promise.all(
    ["r-default-user", "r-erlang-cookie"].map(async (name) => (await project.get("Secret", name)).data),
  );
  const { clusterIP } = (await project.get("Service", "r")).spec as { clusterIP: string };
  return { pod, claims: await project.uids("PersistentVolumeClaim"), secrets, clusterIP };
}
