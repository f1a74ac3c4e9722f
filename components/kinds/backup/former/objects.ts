/** Former backups that are objects. Each bears its schedule's name, and says itself what it is a backup of. */
import { uniqBy } from "es-toolkit/array";
import { omit, pick } from "es-toolkit/object";
import { isEqual } from "es-toolkit/predicate";
import { BACKUP_LABELS } from "../../../core/backups.ts";
import { unmet } from "../../../core/compare.ts";
import type { Live } from "../../../core/objects.ts";
import { JOBS } from "../jobs.ts";
import { EL_CARRO_LABELS } from "../names.ts";
import type { DriverConfig, RunnerConfig, Template } from "../runner-config.ts";
import type { Schedule } from "../schedule.ts";
import { jobFor, podOfJob } from "../sources/container/driver.ts";
import { listBackups } from "../sources/drivers.ts";
import { EL_CARRO, EL_CARRO_FINISH, isElCarroBackup } from "../sources/resource/driver.ts";
import { SNAPSHOTS } from "../sources/snapshot/source.ts";
import { type Former, type Search, standIn } from "./search.ts";

type ObjectDriver = Extract<DriverConfig, { template: Template }>;

/** The kinds that can be read without a manifest. */
const KNOWN: ObjectDriver[] = [
  { type: "snapshot", template: SNAPSHOTS },
  { type: "container", template: JOBS },
  { type: "resource", template: { apiVersion: EL_CARRO, kind: "Backup" }, finish: EL_CARRO_FINISH },
];
const SELECTING_LABELS = [BACKUP_LABELS.schedule, BACKUP_LABELS.source, EL_CARRO_LABELS.schedule];

const typeOf = ({ apiVersion, kind }: Template) => `${apiVersion} ${kind}`;
const specOf = (object: Template) =>
  (object.spec ?? {}) as { instance?: string; source?: { persistentVolumeClaimName?: string } };

/** Whether the schedule makes objects like this one, so that its way of restoring suits it. */
function makesTheLike({ config: { driver } }: Schedule, object: Live): boolean {
  if (!("template" in driver) || typeOf(driver.template) !== typeOf(object)) return false;
  const { template } = driver;
  if (driver.type === "snapshot") return isEqual(specOf(template).source, specOf(object).source);
  if (isElCarroBackup(template)) return specOf(template).instance === specOf(object).instance;
  if (driver.type === "resource") return unmet(omit(template, ["metadata"]), object).length === 0;
  const { containers, ...pod } = podOfJob(jobFor({ ...template, metadata: object.metadata }, object.metadata.name));
  const work = containers.map((each) => pick(each, ["command", "args", "env", "envFrom", "volumeMounts"]));
  return unmet({ containers: work, volumes: pod.volumes }, podOfJob(object)).length === 0;
}

async function findOfKind(driver: ObjectDriver, search: Search): Promise<Former[]> {
  const { namespace, cluster, current, taken } = search;
  const collection = { ...pick(driver.template, ["apiVersion", "kind"]), namespace };
  if (!(await cluster.resourceOf(collection))) return [];
  const found = await Promise.all(
    [BACKUP_LABELS.schedule, EL_CARRO_LABELS.schedule].map((label) => cluster.listing(collection, label)),
  );
  const selectorOf = ({ metadata }: Live) => pick(metadata.labels ?? {}, SELECTING_LABELS);
  const isOwnOf = (object: Live, { driver: theirs, selector }: RunnerConfig) =>
    "template" in theirs && theirs.template.kind === object.kind && unmet(selector, selectorOf(object)).length === 0;
  const strays = found.flatMap(({ items }) => items).filter((object) => !taken.some((each) => isOwnOf(object, each)));

  return Promise.all(
    [...Map.groupBy(strays, (object) => JSON.stringify(selectorOf(object))).values()].map(
      async (objects): Promise<Former> => {
        const selector = selectorOf(objects[0]!);
        const name = selector[BACKUP_LABELS.schedule] ?? selector[EL_CARRO_LABELS.schedule]!.replace(/-cron$/, "");
        const heirs = current.filter((schedule) => objects.some((object) => makesTheLike(schedule, object)));
        const claimName = specOf(objects[0]!).source?.persistentVolumeClaimName ?? "";
        const ofSnapshots = standIn(name, { volumeSnapshot: { claimName } }, search);
        const config = { ...ofSnapshots.config, selector, driver: heirs[0]?.config.driver ?? driver };
        const lost = "Only its schedule's manifest says how to restore it. Put that back, under any name.";
        return {
          name,
          heirs,
          backups: await listBackups({ api: cluster, config }),
          restorer: () => (driver.type === "snapshot" ? ofSnapshots : (heirs[0] ?? lost)),
        };
      },
    ),
  );
}

export function findersOfObjects(search: Search): Promise<Former[]>[] {
  const ofCurrent = search.current.flatMap(({ config: { driver } }) => ("template" in driver ? driver : []));
  return uniqBy([...KNOWN, ...ofCurrent], ({ template }) => typeOf(template)).map((driver) =>
    findOfKind(driver, search),
  );
}
