/** Finding and reading files. Whatever cannot be read is a problem, because a missing manifest means a deletion. */
import { isUtf8 } from "node:buffer";
import { closeSync, openSync, readSync, statSync } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { getSystemErrorMap } from "node:util";
import { formatCount, LIMITS, MAX_FILE_BYTES } from "./limits.ts";
import { fileProblem, type Problem } from "./problems.ts";

const MANIFEST_NAME = /\.(ya?ml|json)$/i;
/** Dotfiles, which include the `..data` folders of a mounted ConfigMap, and what editors and merges leave behind. */
const IGNORED_NAME = /^[.#]|~$|\.(bak|orig)$/;

/** The files that the paths name or hold, each once, in a fixed order. A file named outright may have any name. */
export async function findFiles(paths: readonly string[]): Promise<{ files: string[]; problems: Problem[] }> {
  const files: string[] = [];
  const problems: Problem[] = [];
  const seen = new Set<string>();

  async function visit(path: string, named: boolean): Promise<void> {
    if (files.length > LIMITS.files) return;
    try {
      const stats = statSync(path, { bigint: true });
      if (!stats.isDirectory() && !named && !MANIFEST_NAME.test(path)) return;
      const identity = `${stats.dev}:${stats.ino}`;
      if (seen.has(identity)) return;
      seen.add(identity);

      if (stats.isDirectory()) {
        const names = (await readdir(path)).filter((name) => !IGNORED_NAME.test(name));
        for (const name of names.sort()) await visit(join(path, name), false);
      } else if (stats.isFile() || named) {
        files.push(path);
      } else {
        // Opening a pipe that nobody writes to would wait for ever.
        problems.push(fileProblem(path, "This is not a regular file.", "Remove it or rename it."));
      }
    } catch (error) {
      problems.push(await unreadable(path, error));
    }
  }

  for (const path of paths) await visit(path, true);
  if (files.length <= LIMITS.files) return { files, problems };
  const message = `There are more than ${formatCount(LIMITS.files)} files, which is the limit.`;
  return { files: [], problems: [fileProblem(paths.join(", "), message, "Check that this is the right folder.")] };
}

export async function readText(file: string): Promise<string | Problem> {
  let bytes: Buffer;
  try {
    bytes = readUpToLimit(file);
  } catch (error) {
    return unreadable(file, error);
  }
  if (bytes.length > MAX_FILE_BYTES) {
    return fileProblem(file, `The file is larger than the limit of ${LIMITS.fileMiB} MiB.`, "Split it into several.");
  }
  if (!isUtf8(bytes) || bytes.includes(0)) {
    const message = "The file is not UTF-8 text. It may be UTF-16, which Windows PowerShell writes, or binary.";
    return fileProblem(file, message, "Save it as UTF-8.");
  }
  return new TextDecoder().decode(bytes);
}

/** Stops just past the limit, whatever size the file claims to have. Waiting for a thread would cost more than reading. */
function readUpToLimit(file: string): Buffer {
  const descriptor = openSync(file, "r");
  try {
    const chunks: Buffer[] = [];
    for (let total = 0; total <= MAX_FILE_BYTES; total += chunks.at(-1)!.length) {
      const chunk = Buffer.allocUnsafe(16_384);
      const length = readSync(descriptor, chunk);
      if (length === 0) break;
      chunks.push(chunk.subarray(0, length));
    }
    return Buffer.concat(chunks);
  } finally {
    closeSync(descriptor);
  }
}

async function unreadable(path: string, error: unknown): Promise<Problem> {
  const { code, errno } = error as NodeJS.ErrnoException;
  if (errno === undefined) throw error;
  if (code !== "ENOENT") {
    const reason = getSystemErrorMap().get(errno)?.[1] ?? code;
    return fileProblem(path, `This cannot be read: ${reason}.`, "Make it readable, or move it out of the way.");
  }
  const link = await lstat(path).catch(() => undefined);
  return link?.isSymbolicLink()
    ? fileProblem(path, "This is a symbolic link to something that does not exist.", "Repair the link or remove it.")
    : fileProblem(path, "There is no such file or folder.", "Check the path.");
}
