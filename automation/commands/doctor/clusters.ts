/** Whether an environment's clusters answer, and allow what its manifests need. */
import { uniq } from "es-toolkit/array";
import type { Cluster } from "../../../components/core/cluster.ts";
import { unanswered } from "../../../components/core/errors.ts";
import { HoldfastError } from "../../../components/core/findings.ts";
import { groupOf, type KubeObject } from "../../../components/core/objects.ts";
import { APPLY_VERBS, type Right } from "../../../components/core/rights.ts";
import { clusterNamed } from "../../../components/environment/clusters.ts";
import type { Definition } from "../../../components/environment/load.ts";
import { findStrangers } from "../../../components/environment/placement/strangers.ts";
import { isWorkload } from "../../../components/kubernetes/workloads/restarts.ts";
import { selectionsOfObject } from "../../../components/kubernetes/workloads/selections.ts";
import type { Entry } from "../../../components/manifests/order.ts";
import { identitiesIn } from "../../../components/runtime/identities.ts";
import { usedClusters } from "../../plan/reach.ts";
import { count } from "../../plan/words.ts";
import type { Project } from "../../pulumi/project.ts";
import { StackAccess } from "../../pulumi/stack.ts";
import { type Check, failed, ok } from "./check.ts";

type Need = Right & { namespace?: string };

export async function checkClusters(project: Project, definition: Definition): Promise<Check[]> {
  const state = await (await StackAccess.open(project, definition.name)).state().catch(unanswered);
  const strangers = state && (await findStrangers(definition, identitiesIn(state)));
  return Promise.all(
    usedClusters(definition).map(async (name) => {
      const subject = `${definition.name}: cluster ${name}`;
      if (strangers?.has(name)) return failed(subject, strangers.get(name)!);
      try {
        const cluster = await clusterNamed(definition, name);
        await cluster.reach();
        return await checkRights(
          subject,
          cluster,
          definition.entries.filter((entry) => entry.cluster === name),
        );
      } catch (error) {
        if (!(error instanceof HoldfastError)) throw error;
        return failed(
          subject,
          error.message,
          `Check holdfast:clusters.${name} in stacks/Pulumi.${definition.name}.yaml.`,
        );
      }
    }),
  );
}

function needsOf({ manifest, kind, rendered }: Entry): Need[] {
  return [
    ...rendered.map((object) => ({
      apiVersion: object.apiVersion,
      kind: object.kind,
      namespace: object.metadata.namespace,
      verbs: verbsFor(object),
    })),
    ...rendered.flatMap(selectionsOfObject).map((selection) => ({ ...selection, verbs: ["list", "watch"] })),
    ...(kind.rights ?? []).map((right) => ({ ...right, namespace: manifest.metadata.namespace })),
  ];
}

function verbsFor(object: KubeObject): string[] {
  // A Namespace is kept unless its deletion is asked for. A plan tries a workload's update, to see if pods restart.
  if (object.kind === "Namespace") return APPLY_VERBS.filter((verb) => verb !== "delete");
  return isWorkload(object) ? [...APPLY_VERBS, "update"] : APPLY_VERBS;
}

async function checkRights(subject: string, cluster: Cluster, entries: Entry[]): Promise<Check> {
  const asked = new Map<string, Promise<string | undefined>>();
  for (const { verbs, subresource, namespace: wanted, ...type } of entries.flatMap(needsOf)) {
    // A kind that is not served may be one that this environment defines.
    const resource = await cluster.resourceOf(type);
    const [group, namespace] = [groupOf(type.apiVersion), resource?.namespaced ? wanted : undefined];
    for (const verb of resource ? verbs : []) {
      const name = [[resource!.name, group].filter(Boolean).join("."), subresource].filter(Boolean).join("/");
      const label = `${name}${namespace ? ` in ${namespace}` : ""}\t${verb}`;
      if (asked.has(label)) continue;
      const answer = cluster.may({ group, resource: resource!.name, subresource, namespace, verb });
      asked.set(
        label,
        answer.then((allowed) => (allowed ? undefined : label)),
      );
    }
    await Promise.all(asked.values());
  }
  const denied = (await Promise.all(asked.values())).flatMap((label) => (label ? [label.split("\t")] : []));
  if (denied.length === 0)
    return ok(subject, `${cluster.server} allows the ${count(asked.size, "action")} that its manifests need.`);
  const lines = [...Map.groupBy(denied, ([what]) => what)].map(
    ([what, pairs]) => `${what}: ${uniq(pairs.map(([, verb]) => verb)).join(", ")}`,
  );
  return failed(
    subject,
    ["These credentials are not allowed:", ...lines].join("\n"),
    "Grant them. holdfast's deploy/rbac.yaml has roles that do.",
  );
}
