/** TeamCity for `validate` and `render`. */
import type { Format } from "../kubernetes/format.ts";
import { checkManifest } from "./checks.ts";
import { renderTeamCity } from "./render/index.ts";
import { FINALIZER } from "./render/names.ts";
import { API_VERSION, KIND, type TeamCityManifest, teamCitySchema } from "./schema.ts";

export const teamCityFormat: Format<TeamCityManifest> = {
  apiVersion: API_VERSION,
  kind: KIND,
  ignoredFinalizers: [FINALIZER],
  schema: teamCitySchema,
  check: checkManifest,
  render(manifest) {
    const { claims, serviceAccount, services, ingresses, nodes } = renderTeamCity(manifest);
    return [...claims, ...(serviceAccount ? [serviceAccount] : []), ...services, ...ingresses, ...nodes];
  },
};
