/** Gives a server the Secret of its AlloyDB database, and restarts it when that changes. */
import { scryptSync } from "node:crypto";
import { z } from "zod";
import type { Finding } from "../../../core/findings.ts";
import type { Effect } from "../../../core/impact.ts";
import type { Context } from "../../../core/kind.ts";
import { refOf } from "../../../core/objects.ts";
import type { Child, Task } from "../../../core/parts.ts";
import { defineProcedure } from "../../../core/procedure.ts";
import { encodeValues, valuesOf } from "../../../core/secrets.ts";
import { refSchema } from "../../../kubernetes/objects/adoption.ts";
import { alloyDb, configSchema, googleConfigIn, readPassword } from "../../alloydb/api.ts";
import { databaseOf, databaseSecretOf } from "../database.ts";
import type { TeamCityManifest } from "../schema/index.ts";

const STAMP = "applied.holdfast.dev/database";

const urlOf = (address: unknown, name: string) => `jdbc:postgresql://${String(address)}:5432/${name}?sslmode=require`;

export interface Connected {
  findings: Finding[];
  children: Child[];
  tasks: Task[];
  /** For the pod templates. A server reads its Secret only as it starts. */
  stamps: Record<string, string>;
}

/** `hasData` and `hasServer` are whether the data claim and the main node exist. */
export async function assessDatabase(
  manifest: TeamCityManifest,
  context: Context,
  hasData: boolean,
  hasServer: boolean,
): Promise<Connected> {
  const { database } = databaseOf(manifest, context.all);
  if (!database) return { findings: [], children: [], tasks: [], stamps: {} };
  const { host, name, login, user } = database;
  const { value: password = "", findings } = await readPassword(user, context);
  const object = databaseSecretOf(manifest, database, password);
  const [instance, secret] = await Promise.all([alloyDb(context.config).get(host), context.live(refOf(object))]);

  const [current, url] = [
    valuesOf(secret).connectionUrl?.trim(),
    instance?.ipAddress && urlOf(instance.ipAddress, name),
  ];
  const target = `database ${name} of ${host}`;
  const moves = hasData && (current !== undefined || !secret || hasServer);
  const due: Effect = moves
    ? {
        impact: "destructive",
        summary: `point the server at ${target}; nothing is copied from the database that it has used`,
      }
    : { impact: "safe", summary: `write the address of ${target}` };
  const input = { secret: refOf(object), host, name, config: googleConfigIn(context.config) };
  return {
    findings: findings.map((finding) => ({ ...finding, field: [] })),
    // Like the data claim it outlives its manifest, so that a return is not taken for a move.
    children: [{ part: "object", object, retain: true }],
    tasks: [{ ...connect.task(input, url && url === current ? undefined : due), secret: true }],
    // Anyone who can read a pod sees this, so it is slow to guess from.
    stamps: { [STAMP]: scryptSync(password, `${host}/${name}/${login}`, 8).toString("hex") },
  };
}

export const connect = defineProcedure({
  name: "connect-database",
  input: z.object({ secret: refSchema, host: z.string(), name: z.string(), config: configSchema }),
  async run({ secret, host, name, config }, step) {
    let address: unknown;
    await step.waitFor(async () => {
      address = (await alloyDb(config).get(host))?.ipAddress;
      return address ? undefined : `${host} has no address yet`;
    });
    const had = valuesOf(await step.cluster.get(secret)).connectionUrl;
    await step.cluster.patch(secret, { data: encodeValues({ connectionUrl: urlOf(address, name) }) });
    step.did(`wrote the database's address to Secret ${secret.name}`);
    if (had) step.note("A node that this pass does not restart keeps the former address until it is restarted.");
  },
});
