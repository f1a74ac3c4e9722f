/** Where the project's files come from, and what has changed among them. */
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { watch } from "chokidar";
import { debounce } from "es-toolkit/function";
import { digestOf } from "../../../components/core/compare.ts";
import { listEnvironments, settingsFileOf, STACKS } from "../../../components/environment/settings.ts";
import { findFiles } from "../../../components/manifests/files.ts";
import { MAX_FILE_BYTES } from "../../../components/manifests/limits.ts";

/** An editor saves in several steps, and a checkout writes many files. */
const SETTLE_MS = 100;

/** The project at one moment. */
export interface Revision {
  id: string;
  root: string;
  /** A digest of the program's own files. */
  program: string;
  /** By name, a digest of an environment's settings and manifests. */
  environments: Map<string, string>;
}

export interface Source {
  /** The newest revision. */
  readonly head: Revision;
  /** Undefined if it cannot be had any more. */
  open(id: string): Promise<Revision | undefined>;
  /** Looks for a newer head now. */
  refresh(): Promise<void>;
  /** Frees what is kept for any revision but these and the head. */
  keepOnly(ids: string[]): Promise<void>;
  close(): Promise<void>;
}

export async function scan(root: string): Promise<Revision> {
  const digestOfFiles = (files: string[]) => digestOf(files.map((file) => [relative(root, file), digestOfFile(file)]));
  const environments = new Map<string, string>();
  for (const name of await listEnvironments(root)) {
    const { files, problems } = await findFiles([join(root, STACKS, name)]);
    environments.set(name, digestOfFiles([settingsFileOf(root, name), ...files, ...problems.map(({ file }) => file)]));
  }
  const code = readdirSync(join(root, STACKS)).filter((name) => /^[^.#].*\.[cm]?[jt]s$/.test(name));
  const program = digestOfFiles([
    join(root, "Pulumi.yaml"),
    ...code.toSorted().map((name) => join(root, STACKS, name)),
  ]);
  return { id: digestOf([program, [...environments]]).slice(0, 12), root, program, environments };
}

/** What is wrong with a file is for the pass to say. */
function digestOfFile(file: string): string {
  try {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) return "unusable";
    return createHash("sha256").update(readFileSync(file)).digest("hex");
  } catch {
    return "unreadable";
  }
}

/** The project's own folder. It has only ever one revision. */
export async function folderSource(
  root: string,
  onChange: () => void,
  onError: (error: unknown) => void,
): Promise<Source> {
  let head = await scan(root);
  let scanning = Promise.resolve();
  async function rescan(): Promise<void> {
    const before = head.id;
    head = await scan(root);
    if (head.id !== before) onChange();
  }
  const refresh = () => (scanning = scanning.then(rescan).catch(onError));
  const soon = debounce(() => void refresh(), SETTLE_MS);
  const watcher = watch([join(root, "Pulumi.yaml"), join(root, STACKS)], { ignoreInitial: true });
  watcher.on("all", soon).on("ready", soon).on("error", onError);
  return {
    get head() {
      return head;
    },
    open: async (id) => (id === head.id ? head : undefined),
    refresh,
    keepOnly: async () => {},
    close: () => (soon.cancel(), watcher.close()),
  };
}
