/** Pulumi resource names. They are stored state: a change needs an alias. */
import { keyOf, type ObjectRef, refOf } from "./objects.ts";
import type { Part } from "./parts.ts";

const SEPARATOR = "#";

/** Names a manifest on one cluster, and is the name of its component. */
export function idOf(cluster: string, manifest: ObjectRef): string {
  return `${cluster}/${keyOf(manifest)}`;
}

export function clusterOfId(id: string): string {
  return id.split("/")[0]!;
}

/** What a manifest's ids on all of its clusters have in common. */
export function keyOfId(id: string): string {
  return id.slice(id.indexOf("/") + 1);
}

export function nameOfPart(component: string, part: Part): string {
  // A plain object is its own manifest.
  if (part.part === "object" && (part.isManifest || component.endsWith(`/${keyOf(refOf(part.object))}`)))
    return component;
  if (part.part === "resource") return component + SEPARATOR + part.key;
  const own = part.part === "object" ? keyOf(refOf(part.object)) : `${part.part}/${part.procedure}`;
  return component + SEPARATOR + own + (part.part !== "object" && part.key ? `/${part.key}` : "");
}

/** The id of the manifest that a resource belongs to. */
export function componentOfName(name: string): string {
  return name.split(SEPARATOR)[0]!;
}

/** URN patterns for a manifest's component and everything in it. */
export function patternsOf(id: string): string[] {
  return [`**::${id}`, `**::${id}${SEPARATOR}**`];
}

/** Some kinds allow names that would confuse the functions above. */
export function isUsableName(name: string): boolean {
  return !/[#*]|::/.test(name);
}

/** Takes the manifests that name no placement. */
export const LOCAL = "local";
