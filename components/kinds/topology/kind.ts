/** Makes a kind of a description: the half that needs no cluster. */
import { z } from "zod";
import type { Kind } from "../../core/kind.ts";
import { intoPods } from "../../core/rights.ts";
import { metadataSchema } from "../../kubernetes/schema/metadata.ts";
import { strictObject } from "../../kubernetes/schema/values.ts";
import { prerequisitesOf, refOfAddress } from "./address.ts";
import { checkReference } from "./checks.ts";
import type { Description } from "./description.ts";
import { API_VERSION, type BaseSpec, clusterRefOf, rabbitmqNameOf, type TopologyManifest } from "./schema.ts";

const UNSUPPORTED = ["Federation", "OperatorPolicy", "SchemaReplication", "Shovel", "SuperStream", "TopicPermission"];
const metadata = metadataSchema({ namespaced: true });

export function topologyKind<Spec extends BaseSpec>(description: Description<Spec>): Kind<TopologyManifest<Spec>> {
  const { kind, spec } = description;
  return {
    apiVersion: API_VERSION,
    kind,
    type: `holdfast:rabbitmq:${kind}`,
    commonName: true,
    unsupported: UNSUPPORTED,
    schema: strictObject({ apiVersion: z.literal(API_VERSION), kind: z.literal(kind), metadata, spec }) as z.ZodType<
      TopologyManifest<Spec>
    >,
    check: ({ spec }) => [...checkReference(spec), ...(description.check?.(spec) ?? [])],
    render: (manifest) => [description.secret?.(manifest) ?? []].flat(),
    needs(manifest, all) {
      const rabbitmqName = rabbitmqNameOf(manifest);
      // Which vhost it is in does not depend on the user, whose name may be in a Secret.
      const address = description.address({ spec: manifest.spec, login: { username: "" } })!;
      return [
        { apiVersion: "v1", kind: "Namespace", name: manifest.metadata.namespace! },
        clusterRefOf(rabbitmqName),
        ...prerequisitesOf(address).map((each) => refOfAddress(rabbitmqName, each)),
        ...(description.needs?.(manifest, all) ?? []),
      ];
    },
    holds: description.holds,
    provides(manifest) {
      const address = description.address(manifest);
      return address ? [refOfAddress(rabbitmqNameOf(manifest), address)] : [];
    },
    rights: [
      intoPods("portforward"),
      intoPods("exec"),
      { apiVersion: "v1", kind: "ConfigMap", verbs: ["get", "list", "create", "patch"] },
    ],
    load: async () => (await import("./behaviour.ts")).behaviourOf(description),
  };
}
