/** The operator's format puts tokens and passwords into plain `env`. This finds them. */
import type { V1EnvVar, V1PodSpec, V1StatefulSet } from "@kubernetes/client-node";
import type { FieldPath } from "../../kubernetes/findings.ts";
import type { Rendered } from "../../kubernetes/objects.ts";
import { SERVER_OPTS } from "./names.ts";
import { serverIn } from "./stateful-set.ts";
import { literalValuesOf } from "./variables.ts";

const SECRET_NAME = /token|passw|secret|credential|(api|access|private)[-_.]?key/i;
const URL_WITH_PASSWORD = /:\/\/[^\s/:@]*:[^\s/@]+@/;
const SET_SUPER_USER_TOKEN = "-Dteamcity.superUser.token=";

function holdsSecret({ name, value }: V1EnvVar): boolean {
  if (!value) return false;
  // Such as `-Dteamcity.superUser.token=` among options, or `password=` in a JDBC address.
  const keys = value.split(/[\s&;]/).flatMap((word) => word.split("=").slice(0, -1));
  return [name, ...keys].some((key) => SECRET_NAME.test(key)) || URL_WITH_PASSWORD.test(value);
}

/** The values, in any container, that hold a token or a password. */
export function secretPathsOf({ spec }: Rendered<V1StatefulSet>): FieldPath[] {
  return (["initContainers", "containers"] as const).flatMap((list) =>
    (spec?.template.spec?.[list] ?? []).flatMap(({ env = [] }, container) =>
      env.flatMap((variable, index) =>
        holdsSecret(variable) ? [["spec", "template", "spec", list, container, "env", index, "value"]] : [],
      ),
    ),
  );
}

/** The token that the server starts with, unless it has none or takes it from a Secret or a ConfigMap. */
export function superUserTokenOf(pod: V1PodSpec | undefined): string | undefined {
  const options = literalValuesOf(serverIn(pod)?.env ?? []).get(SERVER_OPTS) ?? "";
  const option = options.split(/\s+/).findLast((each) => each.startsWith(SET_SUPER_USER_TOKEN));
  const token = option?.slice(SET_SUPER_USER_TOKEN.length);
  return token && !token.includes("$(") ? token : undefined;
}
