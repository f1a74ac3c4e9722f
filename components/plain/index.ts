/** Any Kubernetes object that no other kind claims. It is applied as written, with no component around it. */
import { TEXT } from "../kubernetes/annotations.ts";
import type { Kind } from "../kubernetes/kind.ts";
import type { KubeObject } from "../kubernetes/objects.ts";
import { z } from "zod";
import { checkSecretReferences, FROM_CONFIG } from "./from-config.ts";

export const plainKind: Kind<KubeObject> = {
  apiVersion: "",
  kind: "",
  type: "",
  // The reader checks these itself, against each object's own type.
  schema: z.custom<KubeObject>(),
  options: { [FROM_CONFIG]: TEXT, unchecked: TEXT },
  check: checkSecretReferences,
  render: (object) => [object],
  load: async () => ({ ...(await import("./guards.ts")), ...(await import("./health.ts")) }),
};
