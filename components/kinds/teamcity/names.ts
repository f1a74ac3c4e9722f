/** Where a server's objects are. */
import { z } from "zod";
import type { ObjectRef } from "../../core/objects.ts";
import type { TeamCityManifest } from "./schema/index.ts";

export const serverNamesSchema = z.object({ namespace: z.string(), main: z.string(), dataClaim: z.string() });
export type ServerNames = z.infer<typeof serverNamesSchema>;

export function serverNamesOf({ metadata: { namespace = "default" }, spec }: TeamCityManifest): ServerNames {
  return { namespace, main: spec.mainNode.name, dataClaim: spec.dataDirVolumeClaim.name };
}

export function setRef({ namespace }: ServerNames, node: string): ObjectRef {
  return { apiVersion: "apps/v1", kind: "StatefulSet", namespace, name: node };
}
