/** The operators' formats put tokens and passwords into plain `env`. This finds them. */
import type { V1EnvVar, V1StatefulSet } from "@kubernetes/client-node";
import type { FieldPath } from "./findings.ts";

const SECRET_NAME = /token|passw|secret|credential|(api|access|private)[-_.]?key/i;
const URL_WITH_PASSWORD = /:\/\/[^\s/:@]*:[^\s/@]+@/;

/** Such as `-Dteamcity.superUser.token=` among options, or `password=` in a JDBC address. */
export function setsSecret(text: string): boolean {
  const keys = text.split(/[\s&;]/).flatMap((word) => word.split("=").slice(0, -1));
  return keys.some((key) => SECRET_NAME.test(key)) || URL_WITH_PASSWORD.test(text);
}

function holdsSecret({ name, value }: V1EnvVar): boolean {
  return !!value && (SECRET_NAME.test(name) || setsSecret(value));
}

/** The values, in any container, that hold a token or a password. */
export function secretPathsOf({ spec }: Pick<V1StatefulSet, "spec">): FieldPath[] {
  return (["initContainers", "containers"] as const).flatMap((list) =>
    (spec?.template.spec?.[list] ?? []).flatMap(({ env = [] }, container) =>
      env.flatMap((variable, index) =>
        holdsSecret(variable) ? [["spec", "template", "spec", list, container, "env", index, "value"]] : [],
      ),
    ),
  );
}
