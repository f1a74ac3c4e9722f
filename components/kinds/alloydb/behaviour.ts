import type { Behaviour } from "../../core/kind.ts";
import { assess, firstResources } from "./assess.ts";
import { exportFrom } from "./export.ts";
import { alloyDb } from "./google/api.ts";
import { healthOf } from "./health.ts";
import type { AlloyManifest } from "./schema/index.ts";
import { setLogin, settle } from "./steps.ts";
import { resolve } from "./wanted.ts";

export function behaviourOf<M extends AlloyManifest>(kind: M["kind"]): Behaviour<M> {
  return {
    assess,
    firstResources,
    async health(manifest, _cluster, { all, config }) {
      const { name, body } = resolve(manifest, all);
      return healthOf(name, await alloyDb(config).get(name), body.activationPolicy === "NEVER");
    },
    async holders(manifest, _cluster, { all, config }) {
      const { sort, name } = resolve(manifest, all);
      return sort === "cluster" ? { [`${sort}/${name}`]: (await alloyDb(config).get(name))?.uid } : {};
    },
    procedures: [settle, setLogin],
    // A cluster is exported with its instances and users.
    exportFrom: kind === "AlloyDBCluster" ? exportFrom : undefined,
  };
}
