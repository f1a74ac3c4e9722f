/** TeamCity's own backup, moved from its data directory to the schedule's claim. */
import { open, readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod, V1PodSpec } from "@kubernetes/client-node";
import { reasonOf } from "../../../kubernetes/errors.ts";
import { HoldfastError } from "../../../kubernetes/findings.ts";
import { listenerIn } from "../../../teamcity/render/inspect.ts";
import { superUserTokenOf } from "../../../teamcity/render/secrets.ts";
import { PATHS } from "../../orders.ts";
import type { Driver, Setting } from "../driver.ts";
import { removeFile, saveFile } from "../files.ts";
import { send } from "../http.ts";
import { ledgerDriver } from "../ledger.ts";

export const fileOf = (backup: string) => `${backup}.zip`;

const BACKUP = "/app/rest/server/backup";
const CONTENTS = {
  includeConfigs: "true",
  includeDatabase: "true",
  includeSupplimentaryData: "true",
  includeBuildLogs: "false",
};
/** A zip ends with this mark, 18 more bytes, and a comment of up to 64 KiB. */
const ZIP_END = { mark: Buffer.from("504b0506", "hex"), within: 22 + 65_535 };

/** The server writes a new super user token to its log whenever it starts. The log's older parts end in `.1`, `.2` and so on. */
async function loggedToken(): Promise<string | undefined> {
  const logs = (await readdir(PATHS.teamCityLogs)).filter((name) => /^teamcity-server\.log(\.\d+)?$/.test(name));
  for (const log of logs.toSorted((a, b) => a.localeCompare(b, "en", { numeric: true }))) {
    const lines = await readFile(join(PATHS.teamCityLogs, log), "latin1");
    const token = [...lines.matchAll(/Super user authentication token: (\d+)/g)].at(-1)?.[1];
    if (token) return token;
  }
  return undefined;
}

async function authorizationOf(pod: V1PodSpec | undefined): Promise<string> {
  const { TEAMCITY_TOKEN } = process.env;
  if (TEAMCITY_TOKEN) return `Bearer ${TEAMCITY_TOKEN.trim()}`;
  const superUser = superUserTokenOf(pod) ?? (await loggedToken());
  if (!superUser)
    throw new HoldfastError(
      "The server's log no longer holds its super user token. Give the schedule a `tokenSecret`.",
    );
  return `Basic ${btoa(`:${superUser}`)}`;
}

async function checkZip(path: string): Promise<void> {
  const { size } = await stat(path);
  const file = await open(path);
  const { buffer } = await file
    .read(Buffer.alloc(ZIP_END.within), { position: Math.max(0, size - ZIP_END.within) })
    .finally(() => file.close());
  if (!buffer.includes(ZIP_END.mark)) throw new HoldfastError(`The archive is cut off after ${size} bytes.`);
}

export function teamCityDriver(setting: Setting<"teamcity">): Driver {
  const { api, orders } = setting;
  const removeOriginal = (name: string) => rm(join(PATHS.teamCityBackups, fileOf(name)), { force: true });

  async function connect() {
    const name = process.env.TEAMCITY_POD ?? "";
    const pod = await api.get<V1Pod>({ apiVersion: "v1", kind: "Pod", namespace: orders.namespace, name });
    const address = pod?.status?.podIP;
    if (!address) throw new HoldfastError(`Pod ${name} is not running.`);
    const { port, prefix, tls } = listenerIn(pod.spec);
    const base = `${tls ? "https" : "http"}://${address.includes(":") ? `[${address}]` : address}:${port}${prefix}`;
    const headers = { authorization: await authorizationOf(pod.spec) };
    return async (path: string, method = "GET") => {
      // The API server gave this address, and the pod's certificate is for names that we do not use.
      const response = await send(new URL(base + path), { method, headers, rejectUnauthorized: false }).catch(
        (error: unknown) => {
          throw new HoldfastError(`TeamCity in pod ${name} does not answer (${reasonOf(error)}).`);
        },
      );
      const status = response.statusCode;
      if (status === 200) return response;
      response.resume();
      if (status === 404 && path.includes("/files/")) return undefined;
      throw new HoldfastError(
        status === 401 || status === 403 ? `TeamCity refuses the token (${status}).` : `TeamCity answered ${status}.`,
      );
    };
  }

  return ledgerDriver(setting, {
    async take({ name }) {
      const ask = await connect();
      const file = fileOf(name);
      const files = "/app/rest/server/files/backups";
      async function untilIdle(): Promise<void> {
        while ((await text((await ask(BACKUP))!)).trim() !== "Idle") await sleep(1_000);
      }

      // A runner that was killed may have begun it.
      await untilIdle();
      if (!(await ask(`${files}/metadata/${file}`))?.resume()) {
        const query = new URLSearchParams({ fileName: name, addTimestamp: "false", ...CONTENTS });
        (await ask(`${BACKUP}?${query}`, "POST"))?.resume();
        await untilIdle();
      }
      // A backup that fails goes back to Idle as well.
      const content = await ask(`${files}/content/${file}`);
      if (!content) throw new HoldfastError(`The backup left no file ${file}; see teamcity-server.log.`);
      await saveFile(file, content, checkZip);
      await removeOriginal(name);
      return `${((await stat(join(PATHS.claim, file))).size / 2 ** 20).toFixed(1)} MiB; no artifacts or build logs`;
    },
    async remove(name) {
      await removeOriginal(name);
      await removeFile(fileOf(name));
    },
  });
}
