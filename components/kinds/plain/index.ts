/** Any Kubernetes object of no other kind. It is applied as written, with no component around it. */
import { z } from "zod";
import { TEXT } from "../../core/annotations.ts";
import type { Kind } from "../../core/kind.ts";
import type { KubeObject } from "../../core/objects.ts";
import { checkSecretReferences, FROM_CONFIG } from "../../kubernetes/objects/from-config.ts";

export const plainKind: Kind<KubeObject> = {
  apiVersion: "",
  kind: "",
  type: "",
  // The reader checks these itself, against each object's own type.
  schema: z.custom<KubeObject>(),
  options: { [FROM_CONFIG]: TEXT, unchecked: TEXT },
  check: checkSecretReferences,
  render: (object) => [object],
  load: async () => ({ ...(await import("./assess.ts")), ...(await import("./health.ts")) }),
};
