/** TeamCity for `validate` and `render`. */
import type { Format } from "../../core/format.ts";
import { refOf } from "../../core/objects.ts";
import { checkManifest } from "./checks/index.ts";
import { databaseOf, databaseSecretOf } from "./database.ts";
import { renderTeamCity } from "./render/index.ts";
import { FINALIZER } from "./render/names.ts";
import { API_VERSION, KIND, type TeamCityManifest, teamCitySchema } from "./schema/index.ts";

export const teamCityFormat: Format<TeamCityManifest> = {
  apiVersion: API_VERSION,
  kind: KIND,
  ignoredFinalizers: [FINALIZER],
  schema: teamCitySchema,
  check: checkManifest,
  checkAmong: (manifest, all) => databaseOf(manifest, all).findings,
  needs(manifest, all) {
    const { database } = databaseOf(manifest, all);
    return database ? [database.instance, database.user].map(refOf) : [];
  },
  render(manifest, all = []) {
    const { database } = databaseOf(manifest, all);
    const secret = database ? [databaseSecretOf(manifest, database, "<the user's password>")] : [];
    const { claims, serviceAccount, services, ingresses, nodes } = renderTeamCity(manifest);
    return [...secret, ...claims, ...(serviceAccount ? [serviceAccount] : []), ...services, ...ingresses, ...nodes];
  },
};
