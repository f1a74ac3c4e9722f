/** TeamCity's own backup, moved from its data directory to the schedule's claim. */
import { open, rm, stat } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { reasonOf } from "../../../../core/errors.ts";
import { HoldfastError } from "../../../../core/findings.ts";
import { BACKUP, BACKUP_FILES, backupRequest } from "../../../teamcity/backup-request.ts";
import { listenerIn } from "../../../teamcity/render/inspect.ts";
import { PATHS } from "../../runner-config.ts";
import type { Driver, Setting } from "../driver.ts";
import { removeFile, saveFile } from "../files.ts";
import { send } from "../http.ts";
import { indexDriver } from "../backup-index.ts";
import { loginsFor } from "./logins.ts";

export const fileOf = (backup: string) => `${backup}.zip`;

/** It ends each success's entry in the index, and so tells TeamCity's backups from RabbitMQ's. */
export const NOT_COVERED = "no artifacts or build logs";

/** A zip ends with this mark, 18 more bytes, and a comment of up to 64 KiB. */
const ZIP_END = { mark: Buffer.from("504b0506", "hex"), within: 22 + 65_535 };

async function checkZip(path: string): Promise<void> {
  const { size } = await stat(path);
  const file = await open(path);
  const { buffer } = await file
    .read(Buffer.alloc(ZIP_END.within), { position: Math.max(0, size - ZIP_END.within) })
    .finally(() => file.close());
  if (!buffer.includes(ZIP_END.mark)) throw new HoldfastError(`The archive is cut off after ${size} bytes.`);
}

export function teamCityDriver(setting: Setting<"teamcity">): Driver {
  const { api, config } = setting;
  const removeOriginal = (name: string) => rm(join(PATHS.teamCityBackups, fileOf(name)), { force: true });

  async function connect() {
    const name = process.env.TEAMCITY_POD ?? "";
    const pod = await api.get<V1Pod>({ apiVersion: "v1", kind: "Pod", namespace: config.namespace, name });
    const address = pod?.status?.podIP;
    if (!address) throw new HoldfastError(`Pod ${name} is not running.`);
    const { port, prefix, tls } = listenerIn(pod.spec);
    const base = `${tls ? "https" : "http"}://${address.includes(":") ? `[${address}]` : address}:${port}${prefix}`;
    const logins = await loginsFor(pod.spec);
    async function request(path: string, method: string): Promise<IncomingMessage> {
      const headers = { authorization: logins[0]! };
      // The API server gave this address, and the pod's certificate is for names that we do not use.
      const response = await send(new URL(base + path), { method, headers, rejectUnauthorized: false }).catch(
        (error: unknown) => {
          throw new HoldfastError(`TeamCity in pod ${name} does not answer (${reasonOf(error)}).`);
        },
      );
      if (response.statusCode !== 401 || logins.length === 1) return response;
      response.resume();
      logins.shift();
      return request(path, method);
    }
    return async (path: string, method = "GET") => {
      const response = await request(path, method);
      const status = response.statusCode;
      if (status === 200) return response;
      response.resume();
      if (status === 404 && path.startsWith(BACKUP_FILES)) return undefined;
      throw new HoldfastError(
        status === 401 || status === 403
          ? `TeamCity refuses the token (${status}). Give the schedule a \`tokenSecret\` with an administrator's.`
          : `TeamCity answered ${status}.`,
      );
    };
  }

  return indexDriver(setting, {
    async take({ name }) {
      const ask = await connect();
      const file = fileOf(name);
      async function untilIdle(): Promise<void> {
        while ((await text((await ask(BACKUP))!)).trim() !== "Idle") await sleep(1_000);
      }

      // A runner that was killed may have begun it.
      await untilIdle();
      if (!(await ask(`${BACKUP_FILES}/metadata/${file}`))?.resume()) {
        (await ask(backupRequest(name, { addTimestamp: false }), "POST"))?.resume();
        await untilIdle();
      }
      // A backup that fails goes back to Idle as well.
      const content = await ask(`${BACKUP_FILES}/content/${file}`);
      if (!content) throw new HoldfastError(`The backup left no file ${file}; see teamcity-server.log.`);
      await saveFile(file, content, checkZip);
      await removeOriginal(name);
      return `${((await stat(join(PATHS.claim, file))).size / 2 ** 20).toFixed(1)} MiB; ${NOT_COVERED}`;
    },
    async remove(name) {
      await removeOriginal(name);
      await removeFile(fileOf(name));
    },
  });
}
