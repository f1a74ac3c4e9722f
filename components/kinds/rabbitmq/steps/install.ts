import { z } from "zod";
import { defineProcedure } from "../../../core/procedure.ts";
import { placeSchema, recall, remember } from "../names.ts";

/** Notes, before the first pod exists, that the cluster is new. Afterwards nothing could tell. */
export const install = defineProcedure({
  name: "install",
  input: z.object({ place: placeSchema, rotation: z.string().optional() }),
  async run({ place, rotation }, { cluster, did }) {
    const forgotten = Object.fromEntries(Object.keys(await recall(cluster, place)).map((key) => [key, null]));
    await remember(cluster, place, { ...forgotten, fresh: true, rotation: rotation ?? null });
    did("noted that the cluster is new");
  },
});
