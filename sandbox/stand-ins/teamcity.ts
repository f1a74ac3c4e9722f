/** The program of the sandbox's TeamCity images. It has a server's life cycle and backup routes, and runs no builds. */
import { randomInt } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import { basename, join } from "node:path";

const BACKUP_MS = 1_500;

const { env } = process;
const version = env.STANDIN_VERSION!;
const data = env.TEAMCITY_DATA_PATH ?? "/data/teamcity_server/datadir";
const logs = env.TEAMCITY_LOGS_PATH ?? join(data, "logs");
const properties = new Map(
  [...(env.TEAMCITY_SERVER_OPTS ?? "").matchAll(/-D([^\s=]+)=(\S*)/g)].map(([, key, value]) => [key, value]),
);
const nodeId = properties.get("teamcity.server.nodeId") ?? "MAIN_SERVER";
const startsAt = Date.now() + Number(env.STANDIN_START_SECONDS ?? 5) * 1_000;
const upgradeToken = String(randomInt(1e12));
const superUser = properties.get("teamcity.superUser.token") ?? String(randomInt(1e12));
let backingUp = false;

/** Bugfix releases share a data format. */
const formatOf = (release: string) => Number(release.split(".")[0]) * 100 + Number(release.split(".")[1]);
const read = (name: string) => (existsSync(join(data, name)) ? readFileSync(join(data, name), "utf8") : undefined);
const convert = () => writeFileSync(join(data, "system/version"), version);

function log(line: string): void {
  console.log(line);
  appendFileSync(join(logs, "teamcity-server.log"), `${line}\n`);
}

function phase(): "starting" | "setup" | "upgrade" | "ready" {
  const written = read("system/version");
  if (Date.now() < startsAt) return "starting";
  // A node that is older than the data goes on serving, read-only, until it is restarted.
  return written === undefined ? "setup" : formatOf(written) < formatOf(version) ? "upgrade" : "ready";
}

function isAuthorised({ headers: { authorization } }: IncomingMessage): boolean {
  return (
    authorization === `Basic ${btoa(`:${superUser}`)}` ||
    (!!env.STANDIN_TOKEN && authorization === `Bearer ${env.STANDIN_TOKEN}`)
  );
}

/** A zip with no entries. Its comment holds the data's version and the files that were asked for, for `maintain-db.ts`. */
function archive(query: URLSearchParams): Buffer {
  const filesIf = (switchName: string, folder: string) =>
    query.get(switchName) === "true" ? readdirSync(join(data, folder)).map((name) => `${folder}/${name}`) : [];
  const names = [
    "system/version",
    ...filesIf("includeConfigs", "config"),
    ...filesIf("includeSupplimentaryData", "system/pluginData"),
  ];
  const comment = Buffer.from(JSON.stringify(Object.fromEntries(names.map((name) => [name, read(name)]))));
  const end = Buffer.from("504b0506".padEnd(44, "0"), "hex");
  end.writeUInt16LE(comment.length, 20);
  return Buffer.concat([end, comment]);
}

type Answer = [status: number, body: string | Buffer];

/** A file `fail-backups` in the data directory makes a backup end as a failed one does: idle, with no file. */
function startBackup(query: URLSearchParams): Answer {
  const prefix = basename(query.get("fileName") ?? "");
  if (!prefix || backingUp) return [400, prefix ? "Another maintenance process is running" : "No target file name"];
  const stamp = new Date().toISOString().slice(0, 19).replaceAll(/[-:]/g, "").replace("T", "_");
  const file = query.get("addTimestamp") === "false" ? `${prefix}.zip` : `${prefix}_${stamp}.zip`;
  backingUp = true;
  setTimeout(() => {
    if (read("fail-backups") === undefined) writeFileSync(join(data, "backup", file), archive(query));
    backingUp = false;
  }, BACKUP_MS);
  return [200, file];
}

function rest(method: string | undefined, { pathname, searchParams }: URL): Answer {
  if (pathname === "/app/rest/server/backup")
    return method === "POST" ? startBackup(searchParams) : [200, backingUp ? "Running" : "Idle"];
  const [, part, name = ""] = /^\/app\/rest\/server\/files\/backups\/(metadata|content)\/(.+)$/.exec(pathname) ?? [];
  const file = join(data, "backup", basename(decodeURIComponent(name)));
  if (!part || !existsSync(file)) return [404, "Not found"];
  const content = readFileSync(file);
  return [200, part === "content" ? content : JSON.stringify({ name: basename(file), size: content.length })];
}

function answer(request: IncomingMessage): Answer {
  const url = new URL(request.url ?? "/", "http://localhost");
  const now = phase();
  if (url.pathname === "/healthCheck/healthy") return [200, "OK"];
  if (request.method === "POST" && isMain && url.pathname === `/mnt/do/${now}` && now !== "starting") {
    if (now === "upgrade" && url.searchParams.get("token") !== upgradeToken) return [403, "Wrong token"];
    convert();
    return [200, "OK"];
  }
  if (now !== "ready") return [503, `TeamCity maintenance: ${now}`];
  if (url.pathname.startsWith("/app/rest/"))
    return isAuthorised(request) ? rest(request.method, url) : [401, "Authentication required"];
  return [200, JSON.stringify({ nodeId, version, role: isMain ? "main_node" : "secondary_node" })];
}

for (const folder of [logs, ...["system/pluginData", "backup", "config"].map((name) => join(data, name))])
  mkdirSync(folder, { recursive: true });
const found = read("system/version");
if (found !== undefined && formatOf(found) > formatOf(version)) {
  log(`The data is of version ${found}, which ${version} cannot read.`);
  process.exit(1);
}
const duties = properties.get("teamcity.server.responsibilities");
if (read("system/first-node") === undefined) writeFileSync(join(data, "system/first-node"), nodeId);
const isMain = duties ? duties.includes("MAIN_NODE") : read("system/first-node") === nodeId;
if (isMain && found === undefined && properties.get("teamcity.startup.maintenance") === "false") convert();
if (isMain && found !== undefined && formatOf(found) < formatOf(version)) log(`Authentication token: ${upgradeToken}`);
log(`Super user authentication token: ${superUser}`);

process.on("SIGTERM", () => process.exit(0));
createServer((request, response) => {
  const [status, body] = answer(request);
  response.writeHead(status, { "content-length": Buffer.byteLength(body) }).end(body);
}).listen(8111);
