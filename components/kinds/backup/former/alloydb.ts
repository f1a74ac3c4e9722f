/** Former backups in Google, in the regions of the namespace's clusters. Their label is a digest, but their ids have the names. */
import { uniq } from "es-toolkit/array";
import { alloyDb, idIn, locationIn, membersOf } from "../../alloydb/api.ts";
import { labelFor, labelOn, toStored } from "../sources/alloydb/driver.ts";
import { type Former, type Search, standIn } from "./search.ts";

const ENDING = /(-m[\da-f]{4})?-\d{8}-\d{6}$/;

export async function findInGoogle(search: Search): Promise<Former[]> {
  const { namespace, around, current } = search;
  const clusters = [
    ...current.flatMap(({ config: { driver } }) => (driver.type === "alloydb" ? driver.cluster : [])),
    ...membersOf(around.all).flatMap(({ name, manifest }) => (manifest.metadata.namespace === namespace ? name : [])),
  ];
  const taken = new Set(search.taken.map(labelFor));

  async function findAt(location: string): Promise<Former[]> {
    const all = await alloyDb(around.config).list(location, "backups");
    return [...Map.groupBy(all, labelOn)].flatMap(([label, found]): Former[] => {
      if (label === undefined || taken.has(label)) return [];
      const id = idIn(String(found[0]!.clusterName));
      const external = `${location}/clusters/${id}`;
      const name = idIn(found[0]!.name).replace(ENDING, "").replace(`${id}-`, "");
      const restorer = standIn(name, { alloydb: { external } }, search);
      // A name that was shortened cannot be checked, so the cluster must then be one of ours.
      if (labelFor(restorer.config) !== label && !clusters.includes(external)) return [];
      const heirs = current.filter(
        ({ config: { driver } }) => driver.type === "alloydb" && driver.cluster === external,
      );
      const backups = found.map(toStored).filter(({ deleting }) => !deleting);
      return [{ name, heirs, backups, restorer: () => restorer }];
    });
  }
  return (await Promise.all(uniq(clusters.map(locationIn)).map(findAt))).flat();
}
