/** Former backups of RabbitMQ and TeamCity. An index has only a digest of each one's source, so sources are tried against it. */
import type { V1ConfigMap } from "@kubernetes/client-node";
import { uniq } from "es-toolkit/array";
import { BACKUP_LABELS, SCHEDULE_LABELS } from "../../../core/backups.ts";
import { CLAIMS } from "../../../kubernetes/workloads/claims.ts";
import { rabbitmqFormat } from "../../rabbitmq/api.ts";
import { teamCityFormat } from "../../teamcity/api.ts";
import { INDEX_SUFFIX } from "../names.ts";
import { CONFIG_FILE } from "../runner-config.ts";
import type { Schedule } from "../schedule.ts";
import { entriesIn } from "../sources/backup-index.ts";
import { auditedBackups } from "../sources/drivers.ts";
import type { Storage } from "../sources/storage.ts";
import { NOT_COVERED } from "../sources/teamcity/driver.ts";
import { type Former, type Search, type SourceSpec, sourceSpecOf, standIn } from "./search.ts";

const OWN_CLAIM: Storage = { size: "1Gi" };

const digestIn = ({ config }: Schedule) => config.selector[BACKUP_LABELS.source];

function namesOf(format: { apiVersion: string; kind: string }, { namespace, around }: Search): string[] {
  return around.all.flatMap(({ kind, metadata }) =>
    kind === format.kind && metadata.namespace === namespace ? metadata.name : [],
  );
}

/** A broker that is gone has left its name on its claims. */
function candidatesOf(search: Search, claims: string[]): SourceSpec[] {
  const stores = [OWN_CLAIM, ...claims.map((claimName) => ({ claimName }))];
  const gone = claims.flatMap((claim) => /^persistence-(.+)-server-\d+$/.exec(claim)?.[1] ?? []);
  return [
    ...search.current.flatMap((schedule) => sourceSpecOf(schedule) ?? []),
    ...uniq([...namesOf(rabbitmqFormat, search), ...gone]).flatMap((name) =>
      [undefined, ...stores].map((storage) => ({ rabbitmq: { name, storage } })),
    ),
    ...namesOf(teamCityFormat, search).flatMap((name) => stores.map((storage) => ({ teamCity: { name, storage } }))),
  ];
}

export async function findIndexed(search: Search): Promise<Former[]> {
  const { namespace, cluster, current, taken } = search;
  const indexes = await cluster.list<V1ConfigMap>({ apiVersion: "v1", kind: "ConfigMap", namespace }, SCHEDULE_LABELS);
  const series = indexes.flatMap((index) => {
    if (!index.metadata.name.endsWith(INDEX_SUFFIX) || CONFIG_FILE in (index.data ?? {})) return [];
    const name = index.metadata.name.slice(0, -INDEX_SUFFIX.length);
    return [...Map.groupBy(entriesIn(index), ({ source = "" }) => source)]
      .filter(
        ([digest]) =>
          !taken.some(
            ({ selector }) => selector[BACKUP_LABELS.schedule] === name && selector[BACKUP_LABELS.source] === digest,
          ),
      )
      .map(([digest, entries]) => ({
        name,
        digest,
        isTeamCity: entries.some(({ detail }) => detail?.endsWith(NOT_COVERED)),
      }));
  });
  if (series.length === 0) return [];
  const claims = (await cluster.list({ ...CLAIMS, namespace })).map(({ metadata }) => metadata.name);
  const candidates = candidatesOf(search, claims);

  return Promise.all(
    series.map(async ({ name, digest, isTeamCity }): Promise<Former> => {
      const heirs = current.filter((each) => digestIn(each) === digest);
      const selector = { [BACKUP_LABELS.schedule]: name, [BACKUP_LABELS.source]: digest };
      const list = ({ config }: Schedule) => auditedBackups({ api: cluster, config: { ...config, selector } });
      const known = candidates.map((source) => standIn(name, source, search)).find((each) => digestIn(each) === digest);
      if (known) return { name, heirs, backups: await list(known), restorer: () => known };

      // Its source is gone or is outside the cluster, so all that can be told is where the backups are.
      const inSecrets = (await cluster.list({ apiVersion: "v1", kind: "Secret", namespace }, selector)).length > 0;
      const storage = inSecrets ? undefined : OWN_CLAIM;
      return {
        name,
        heirs,
        backups: await list(standIn(name, { rabbitmq: { storage } }, search)),
        restorer({ into }) {
          if (storage && !claims.includes(name + INDEX_SUFFIX))
            return "It is on a claim that only its schedule's manifest names. Put that manifest back.";
          if (!isTeamCity) {
            const unknown = "Its broker is no longer in the environment. Name a RabbitmqCluster with --into.";
            return into ? standIn(name, { rabbitmq: { name: into, storage } }, search) : unknown;
          }
          const [server, ...more] = namesOf(teamCityFormat, search);
          return server && more.length === 0
            ? standIn(name, { teamCity: { name: server, storage: OWN_CLAIM } }, search)
            : "A restore takes its image and settings from a TeamCity. Put back the manifest of the one that was backed up.";
        },
      };
    }),
  );
}
