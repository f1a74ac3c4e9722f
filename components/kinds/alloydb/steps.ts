import { z } from "zod";
import { defineProcedure } from "../../core/procedure.ts";
import { alloyDb, type Resource } from "./google/api.ts";
import { idIn } from "./names.ts";

export const configSchema = z.record(z.string(), z.string());

const PASSING_STATES = ["CREATING", "BOOTSTRAPPING", "MAINTENANCE", "PROMOTING", "SWITCHOVER", "STARTING", "STOPPING"];

/** Why it would reject a write now, and will not later. */
export function busyWith(live: Resource | undefined): string | undefined {
  if (!live) return undefined;
  if (PASSING_STATES.includes(live.state ?? "")) return `${idIn(live.name)} is ${live.state}`;
  return live.reconciling ? `${idIn(live.name)} is being changed` : undefined;
}

/** An operation goes on in Google after the pass that began it was killed. */
export const settle = defineProcedure({
  name: "settle",
  input: z.object({ names: z.array(z.string()), config: configSchema }),
  async run({ names, config }, step) {
    await step.waitFor(async () =>
      (await Promise.all(names.map((name) => alloyDb(config).get(name)))).map(busyWith).find(Boolean),
    );
  },
});

/**
 * Writes a password or a user's roles, and nothing beside them. After a refused update the provider would record the new
 * password all the same, and with new roles its earlier versions send an old one.
 */
export const setLogin = defineProcedure({
  name: "set-password",
  input: z.object({
    name: z.string(),
    updateMask: z.string(),
    body: z.record(z.string(), z.unknown()),
    config: configSchema,
  }),
  async run({ name, updateMask, body, config }, step) {
    const api = alloyDb(config);
    await api.finish(await api.send("PATCH", name, { updateMask }, body));
    step.did(
      `set ${updateMask
        .split(",")
        .map((field) => (field === "databaseRoles" ? "the roles" : "the password"))
        .join(" and ")}`,
    );
  },
});
