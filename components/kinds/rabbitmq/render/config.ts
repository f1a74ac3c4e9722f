/** The broker's configuration files, and when a change to them needs a restart. */
import { createHash } from "node:crypto";
import { quantityValue } from "../../../kubernetes/schema/quantity.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { type IniEntry, parseIni, writeIni } from "./ini.ts";
import { listenerConfig } from "./listeners.ts";
import { replicasOf } from "./settings.ts";

export const DEFAULTS_FILE = "operatorDefaults.conf";
export const USER_FILE = "userDefinedConfiguration.conf";
const SIZE_HINT = "cluster_formation.target_cluster_size_hint";
const MAX_HEADROOM = 2n * 1024n ** 3n;

/** A running broker has no use for these: it reads them only when it forms a cluster or seeds an empty database. */
const NO_RESTART_KEYS = new Set([SIZE_HINT, "default_user", "default_pass"]);

function entriesOf(config: Record<string, string | number | bigint>): IniEntry[] {
  return Object.entries(config).map(([key, value]) => ({ key, value: String(value) }));
}

function defaultEntries(manifest: RabbitmqManifest, additional: IniEntry[]): IniEntry[] {
  const choosesMechanisms = additional.some(({ key }) => key.startsWith("auth_mechanisms"));
  return entriesOf({
    "log.console": "true",
    queue_master_locator: "min-masters",
    "disk_free_limit.absolute": "2GB",
    cluster_partition_handling: "pause_minority",
    "cluster_formation.peer_discovery_backend": "rabbit_peer_discovery_k8s",
    "cluster_formation.k8s.host": "kubernetes.default",
    "cluster_formation.k8s.address_type": "hostname",
    [SIZE_HINT]: replicasOf(manifest),
    cluster_name: manifest.metadata.name,
    ...(!choosesMechanisms && { "auth_mechanisms.1": "PLAIN", "auth_mechanisms.2": "AMQPLAIN" }),
  });
}

/** The broker is told of less memory than its limit, so that it raises its alarm before the kernel kills it. */
function memoryEntries({ spec }: RabbitmqManifest): IniEntry[] {
  const limit = quantityValue(spec.resources.limits?.memory ?? "0");
  if (limit === 0n) return [];
  const headroom = limit / 5n < MAX_HEADROOM ? limit / 5n : MAX_HEADROOM;
  return entriesOf({ total_memory_available_override_value: limit - headroom });
}

/** The files that are passed on as written, in the order of their mounts. */
export function verbatimFiles({ spec: { rabbitmq } }: RabbitmqManifest): Record<string, string> {
  return {
    ...(rabbitmq.envConfig && { "rabbitmq-env.conf": rabbitmq.envConfig }),
    ...(rabbitmq.advancedConfig && { "advanced.config": rabbitmq.advancedConfig }),
    ...(rabbitmq.erlangInetConfig && { erl_inetrc: rabbitmq.erlangInetConfig }),
  };
}

export function configFiles(manifest: RabbitmqManifest): Record<string, string> {
  const { entries } = parseIni(manifest.spec.rabbitmq.additionalConfig);
  return {
    [DEFAULTS_FILE]: writeIni(defaultEntries(manifest, entries)),
    [USER_FILE]: writeIni([...entriesOf(listenerConfig(manifest)), ...memoryEntries(manifest), ...entries]),
    ...verbatimFiles(manifest),
  };
}

function sorted<T>(pairs: Iterable<[string, T]>): [string, T][] {
  return [...pairs].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** What a broker takes from a `.conf` file. Lines that do not read cleanly, after a hand edit, count as they stand. */
function meaningOf(text: string): unknown {
  const { entries, problems } = parseIni(text);
  const lines = text.split("\n");
  const matters = ({ key = "" }: { key?: string }) => !NO_RESTART_KEYS.has(key);
  return [
    sorted(new Map(entries.filter(matters).map(({ key, value }) => [key, value]))),
    problems.filter(matters).map(({ line }) => lines[line - 1]?.trim().replace(/\s+=\s+/, "=")),
  ];
}

/**
 * Equal for two versions of the server ConfigMap's data exactly when going from one to the other needs no restart.
 * The shell and Erlang files are not parsed, so any edit to them counts. Pod templates hold this digest: changing how
 * it is computed restarts every cluster.
 */
export function restartDigest(serverConfData: Record<string, string>): string {
  const files = sorted(Object.entries(serverConfData)).map(([file, text]) => [
    file,
    file === DEFAULTS_FILE || file === USER_FILE ? meaningOf(text) : text,
  ]);
  return createHash("sha256").update(JSON.stringify(files)).digest("hex").slice(0, 16);
}

const SECRET_WORD =
  /pass(?:word|wd|phrase)?(?![a-z])|secret|token|cookie|credential|(?:access|api|private|signing)_?key|(?:other|lookup)_bind/i;
const URI_WITH_CREDENTIALS = /:\/\/[^\s/:@]*:[^\s/@]+@/;

/** Whether a config text, in any of the four syntaxes, should be kept out of state and plans. Errs towards yes. */
export function holdsSecrets(text: string): boolean {
  // A cluster may well be called `token-service`.
  const settings = text.replace(/^cluster_name *= [a-z0-9-]+$/gm, "");
  return SECRET_WORD.test(settings) || URI_WITH_CREDENTIALS.test(settings);
}
