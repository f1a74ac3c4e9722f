import { z } from "zod";
import { namespacedNameSchema } from "../../../core/objects.ts";
import { defineProcedure } from "../../../core/procedure.ts";
import { readCheckpoint, writeCheckpoint } from "../checkpoint.ts";

/** Notes, before the first pod exists, that the cluster is new. Afterwards nothing could tell. */
export const install = defineProcedure({
  name: "install",
  input: z.object({ rabbitmqName: namespacedNameSchema, rotation: z.string().optional() }),
  async run({ rabbitmqName, rotation }, { cluster, did }) {
    const forgotten = Object.fromEntries(
      Object.keys(await readCheckpoint(cluster, rabbitmqName)).map((key) => [key, null]),
    );
    await writeCheckpoint(cluster, rabbitmqName, { ...forgotten, fresh: true, rotation: rotation ?? null });
    did("noted that the cluster is new");
  },
});
