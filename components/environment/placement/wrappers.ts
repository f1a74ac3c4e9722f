/** Verrazzano's two kinds. Each is a plain object with a placement, and becomes one as it is read. */
import { z } from "zod";
import { PREFIX } from "../../core/annotations.ts";
import { type FieldPath, refusal, warning } from "../../core/findings.ts";
import type { Format, Manifest } from "../../core/format.ts";
import type { KubeObject, Metadata } from "../../core/objects.ts";
import {
  annotationsSchema,
  explained,
  kubeShape,
  labelsSchema,
  metadataSchema,
  strictObject,
} from "../../kubernetes/schema/schema.ts";
import type { JsonObject } from "../../kubernetes/schema/values.ts";

const API_VERSION = "clusters.verrazzano.io/v1alpha1";
const PLACEMENT = `${PREFIX}placement`;

interface Wrapper extends Manifest {
  spec: {
    placement: { clusters: { name: string }[] };
    template: JsonObject & { metadata?: Pick<Metadata, "labels" | "annotations"> };
  };
}

function wrapperOf(inner: "ConfigMap" | "Secret"): Format<Wrapper> {
  const kind = `MultiCluster${inner}`;
  const { apiVersion: _version, kind: _kind, ...fields } = kubeShape(`core.v1.${inner}`);
  const unused = z.unknown().optional();
  const metadata = strictObject({
    labels: labelsSchema.optional(),
    annotations: annotationsSchema.optional(),
    name: unused,
    namespace: unused,
  });
  const name = z
    .string()
    .refine(
      (text) => /^[\w.-]+$/.test(text),
      explained("This is not a cluster's name.", "Use one from holdfast:clusters."),
    );
  const clusters = z
    .array(strictObject({ name }))
    .refine(({ length }) => length > 0, explained("It is placed nowhere.", "Name a cluster, or remove the manifest."));
  const spec = strictObject({
    placement: strictObject({ clusters }),
    template: strictObject({ ...fields, metadata: metadata.optional() }),
    /** Some of Verrazzano's own samples have it. */
    spec: strictObject({}).optional(),
  });
  return {
    apiVersion: API_VERSION,
    kind,
    sharesGroup: true,
    ignoredFinalizers: [`${kind.toLowerCase()}.verrazzano.io`],
    schema: strictObject({
      apiVersion: z.literal(API_VERSION),
      kind: z.literal(kind),
      metadata: metadataSchema({ namespaced: true }),
      spec,
    }),
    check: ({ metadata: { annotations = {}, namespace } }) => [
      ...(PLACEMENT in annotations
        ? [refusal(["metadata", "annotations", PLACEMENT], "spec.placement says that already.", "Remove this.")]
        : []),
      ...(namespace === "kube-system"
        ? [
            warning(
              ["metadata", "namespace"],
              "Verrazzano skipped these, and holdfast applies them.",
              "Check that it is meant.",
            ),
          ]
        : []),
    ],
    render: (wrapper) => [unwrapped(wrapper)],
  };
}

export const WRAPPERS: readonly Format[] = [wrapperOf("ConfigMap"), wrapperOf("Secret")];

/** Of the wrapper's own labels and annotations, only holdfast's options carry over. */
function unwrapped({
  kind,
  metadata: { name, namespace, annotations: own = {} },
  spec: { template, placement },
}: Wrapper): KubeObject {
  const options = Object.fromEntries(Object.entries(own).filter(([key]) => key.startsWith(PREFIX)));
  const annotations = {
    ...template.metadata?.annotations,
    ...options,
    [PLACEMENT]: placement.clusters.map((each) => each.name).join(", "),
  };
  const labels = { ...template.metadata?.labels, "verrazzano-managed": "true" };
  return {
    apiVersion: "v1",
    kind: kind.replace("MultiCluster", ""),
    ...template,
    metadata: { name, namespace, labels, annotations },
  };
}

/** Where a field of the plain object stands in its wrapper. */
export function fieldInWrapper(field: FieldPath): FieldPath {
  if (field[2] === PLACEMENT) return ["spec", "placement", "clusters"];
  return field.length === 0 || field[0] === "metadata" ? field : ["spec", "template", ...field];
}
