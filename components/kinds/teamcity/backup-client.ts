/** TeamCity's REST API for backups, for an upgrade's step and for a schedule's runner alike. */
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { HoldfastError } from "../../core/findings.ts";

const BACKUP = "/app/rest/server/backup";
const FILES = "/app/rest/server/files/backups";

export interface Transport {
  /** Sends one request, with a login. */
  send(path: string, method: "GET" | "POST"): Promise<{ status?: number; body: Readable }>;
  /** Polls until `blocker` gives nothing. */
  waitFor(blocker: () => Promise<string | undefined>): Promise<void>;
  /** What to do about a token that TeamCity refuses. */
  tokenFix: string;
}

export function backupClient({ send, waitFor, tokenFix }: Transport) {
  /** Gives nothing for a file that is not there. */
  async function ask(path: string, method: "GET" | "POST" = "GET"): Promise<Readable | undefined> {
    const { status, body } = await send(path, method);
    if (status === 200) return body;
    body.resume();
    if (status === 404 && path.startsWith(FILES)) return undefined;
    throw new HoldfastError(
      status === 401 || status === 403
        ? `TeamCity refuses the token for a backup (${status}). ${tokenFix}`
        : `TeamCity answered ${status} about a backup.`,
    );
  }
  const textOf = async (path: string, method?: "POST") => (await text((await ask(path, method))!)).trim();
  const untilIdle = () => waitFor(async () => ((await textOf(BACKUP)) === "Idle" ? undefined : "a backup is running"));
  const has = async (file: string) => !!(await ask(`${FILES}/metadata/${encodeURIComponent(file)}`))?.resume();
  const missing = (file: string) => new HoldfastError(`The backup left no file ${file}; see teamcity-server.log.`);

  return {
    untilIdle,
    has,
    /** Gives the name of its file. Settings, database and supplementary data are what JetBrains says a rollback needs. */
    start(fileName: string, { addTimestamp }: { addTimestamp: boolean }): Promise<string> {
      const query = new URLSearchParams({
        fileName,
        addTimestamp: String(addTimestamp),
        includeConfigs: "true",
        includeDatabase: "true",
        // The misspelling is the API's.
        includeSupplimentaryData: "true",
        includeBuildLogs: "false",
      });
      return textOf(`${BACKUP}?${query}`, "POST");
    },
    /** A backup that fails goes back to Idle as well, so only its file tells. */
    async finish(file: string): Promise<void> {
      await untilIdle();
      if (!(await has(file))) throw missing(file);
    },
    async download(file: string): Promise<Readable> {
      const content = await ask(`${FILES}/content/${encodeURIComponent(file)}`);
      if (!content) throw missing(file);
      return content;
    },
  };
}
