/** Which fields of a child are secret, and its differences without them. Pure. */
import { uniqBy } from "es-toolkit/array";
import { isEqual } from "es-toolkit/predicate";
import type { Difference } from "./compare.ts";
import { MASK } from "./concealed.ts";
import type { FieldPath } from "./findings.ts";
import type { Live } from "./objects.ts";
import type { Child } from "./parts.ts";
import { isSecret } from "./secrets.ts";
import { hiderOf, secretPathsOf } from "./sensitive.ts";

const overlap = (a: FieldPath, b: FieldPath) => a.every((key, at) => key === (b[at] ?? key));

/** Those that the rule finds, and those that its kind knows of. */
export function secretFieldsOf({ object, secrets = [], opaque = [] }: Child): FieldPath[] {
  const found = secretPathsOf(object).filter((path) => !opaque.some((other) => isEqual(path, other)));
  return uniqBy([...secrets, ...found], (path) => JSON.stringify(path));
}

export function shownGaps(gaps: Difference[], { object, secrets = [] }: Child, live: Live): Difference[] {
  if (gaps.length === 0) return gaps;
  const [hidden, hide] = [isSecret(object) ? [["data"]] : secrets, hiderOf(object, live)];
  return gaps.map(({ path, from, to }) =>
    hidden.some((secret) => overlap(secret, path))
      ? { path, from: MASK, to: MASK }
      : { path, from: hide(from), to: hide(to, from) },
  );
}
