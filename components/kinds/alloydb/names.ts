/** The kinds, and Google's names for what they stand for. */

const GROUP = "alloydb.cnrm.cloud.google.com";
export const API_VERSION = `${GROUP}/v1beta1`;
export const ALPHA_VERSION = `${GROUP}/v1alpha1`;
export const CONNECTOR = "cnrm.cloud.google.com/";

export const ID = /^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;
export const PROJECT_ID = /^([a-z][a-z0-9.-]*:)?[a-z][a-z0-9-]*$/;
export const CLUSTER_NAME = /^projects\/[a-z][a-z0-9.:-]*\/locations\/[a-z0-9-]+\/clusters\/[a-z0-9-]+$/;

export function idIn(name: string): string {
  return name.slice(name.lastIndexOf("/") + 1);
}

/** `projects/P/locations/L` */
export function locationIn(name: string): string {
  return name.split("/").slice(0, 4).join("/");
}

export function clusterIn(name: string): string {
  return name.split("/").slice(0, 6).join("/");
}

/** Google answers with a project's number where it was given the id, and only another API could tell which is which. */
export function isSameName(a: string | undefined, b: string | undefined): boolean {
  const numbered = [a, b].some((name) => /^projects\/\d+\//.test(name ?? ""));
  const rest = (name = "") => name.replace(/^projects\/[^/]+/, "");
  return numbered ? rest(a) === rest(b) : a === b;
}
