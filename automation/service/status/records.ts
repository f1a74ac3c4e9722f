/** Keeps what Pulumi's state does not: history, pauses and approvals. In files, or in ConfigMaps that replicas share. */
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { mapValues } from "es-toolkit/object";
import pLimit from "p-limit";
import { digestOf } from "../../../components/core/compare.ts";
import { absent, alreadyExists } from "../../../components/core/errors.ts";
import { HoldfastError } from "../../../components/core/findings.ts";
import type { Live } from "../../../components/core/objects.ts";
import type { Connection } from "../../../components/kubernetes/client/connection.ts";
import { missing } from "../../pulumi/backends/files.ts";
import type { Watches } from "../drift/watches.ts";
import { type Records, recordsSchema } from "./view.ts";

export interface Store {
  read(environment: string): Promise<Records>;
  /** Leaves the environment's other records as they are. */
  write(environment: string, records: Records): Promise<void>;
  /** Tells of other replicas' writes, and may tell of our own. Gives the function that ends it. */
  watch(environment: string, listener: (records: Records) => void): () => void;
}

/** Where replicas meet. */
export interface Commons {
  connection: Connection;
  namespace: string;
  project: string;
}

function parsed(read: () => unknown, where: string): Records {
  try {
    return recordsSchema.parse(read());
  } catch {
    // To carry on without it could resume an environment that someone has paused.
    throw new HoldfastError(
      `${where} is damaged, or is from a later holdfast. Remove it to start without its history and its pause.`,
    );
  }
}

export function fileStore(folder: string): Store {
  const inTurn = pLimit(1);
  const fileOf = (environment: string) => join(folder, `${environment}.json`);
  async function read(environment: string): Promise<Records> {
    const text = await readFile(fileOf(environment), "utf8").catch(missing);
    return parsed(() => JSON.parse(text ?? "{}"), fileOf(environment));
  }
  return {
    read,
    write: (environment, records) =>
      inTurn(async () => {
        await mkdir(folder, { recursive: true });
        const partial = `${fileOf(environment)}.partial`;
        await writeFile(partial, JSON.stringify({ ...(await read(environment)), ...records }), { flush: true });
        await rename(partial, fileOf(environment));
      }),
    watch: () => () => {},
  };
}

/** A name for a Lease or a ConfigMap. Projects and stacks may have names that those may not. */
export function objectName(project: string, subject: string): string {
  const readable = `${project}-${subject}`
    .toLowerCase()
    .replaceAll(/[^a-z\d]+/g, "-")
    .slice(0, 50);
  return `${readable.replaceAll(/^-|-$/g, "")}-${digestOf([project, subject]).slice(0, 6)}`;
}

export function configMapStore(
  { connection, namespace, project }: Commons,
  watches: Watches,
  onError: (error: unknown) => void,
): Store {
  const refOf = (environment: string) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    namespace,
    name: objectName(project, environment),
  });
  const decode = (environment: string, live: Live | undefined) =>
    parsed(
      () =>
        mapValues((live?.binaryData ?? {}) as Record<string, string>, (data): unknown =>
          JSON.parse(gunzipSync(Buffer.from(data, "base64")).toString()),
        ),
      `The ConfigMap ${namespace}/${refOf(environment).name}`,
    );
  return {
    read: async (environment) =>
      decode(environment, await (await watches.clusterAt(connection)).get(refOf(environment))),
    async write(environment, records) {
      const cluster = await watches.clusterAt(connection);
      const { apiVersion, kind, ...metadata } = refOf(environment);
      const binaryData = mapValues(records, (record) => gzipSync(JSON.stringify(record)).toString("base64"));
      const patch = () => cluster.patch(refOf(environment), { binaryData });
      await patch().catch(async (error: unknown) => {
        absent(error);
        await cluster.create({ apiVersion, kind, metadata }).catch(alreadyExists);
        await patch();
      });
    },
    watch: (environment, listener) =>
      watches.watch(connection, refOf(environment), (live) => {
        try {
          listener(decode(environment, live));
        } catch (error) {
          onError(error);
        }
      }),
  };
}
