import type { z } from "zod";
import type { Cluster } from "../../core/cluster.ts";
import type { KubeObject, ObjectRef } from "../../core/objects.ts";

const PREFIX = "memory.holdfast.dev/";

/**
 * What steps must remember, as annotations on an object that lives as long as the data does. Steps write them under
 * their own field manager, so Pulumi neither removes them nor reports them as drift.
 */
export function defineCheckpoint<Shape extends z.ZodRawShape>(schema: z.ZodObject<Shape>) {
  type Checkpoint = Partial<z.infer<typeof schema>>;

  function of(object: KubeObject | undefined): Checkpoint {
    const entries = Object.entries(object?.metadata.annotations ?? {})
      .filter(([key]) => key.startsWith(PREFIX))
      .map(([key, value]) => [key.slice(PREFIX.length), JSON.parse(value) as unknown]);
    return schema.partial().parse(Object.fromEntries(entries)) as Checkpoint;
  }

  return {
    of,
    read: async (cluster: Cluster, keeper: ObjectRef) => of(await cluster.get(keeper)),
    /** `null` forgets. */
    async write(cluster: Cluster, keeper: ObjectRef, changes: { [Key in keyof Checkpoint]: Checkpoint[Key] | null }) {
      const entries = Object.entries(changes).map(([key, value]) => [
        PREFIX + key,
        value === null ? null : JSON.stringify(value),
      ]);
      await cluster.patch(keeper, { metadata: { annotations: Object.fromEntries(entries) as unknown } });
    },
  };
}
