/** Reading a file, within the limits. */
import { isUtf8 } from "node:buffer";
import { closeSync, openSync, readSync } from "node:fs";
import { lstat } from "node:fs/promises";
import { getSystemErrorMap } from "node:util";
import { LIMITS, MAX_FILE_BYTES } from "./limits.ts";
import { fileProblem, type Problem } from "./problems.ts";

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

export async function unreadable(path: string, error: unknown): Promise<Problem> {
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
