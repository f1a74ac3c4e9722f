import type { V1PodSpec } from "@kubernetes/client-node";
import { SERVER_OPTS } from "./names.ts";
import { serverIn } from "./stateful-set.ts";
import { literalValuesOf } from "./variables.ts";

const SET_SUPER_USER_TOKEN = "-Dteamcity.superUser.token=";

/** The token that the server starts with, unless it has none or takes it from a Secret or a ConfigMap. */
export function superUserTokenOf(pod: V1PodSpec | undefined): string | undefined {
  const options = literalValuesOf(serverIn(pod)?.env ?? []).get(SERVER_OPTS) ?? "";
  const option = options.split(/\s+/).findLast((each) => each.startsWith(SET_SUPER_USER_TOKEN));
  const token = option?.slice(SET_SUPER_USER_TOKEN.length);
  return token && !token.includes("$(") ? token : undefined;
}
