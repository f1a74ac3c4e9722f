import { accessSync, constants } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { uniq } from "es-toolkit";
import { execa } from "execa";
import { HoldfastError } from "../components/core/findings.ts";

const pathFolders = () => (process.env.PATH ?? "").split(delimiter).filter(Boolean);

/** Every executable of this name on PATH, in order. */
export function findPrograms(name: string): string[] {
  return pathFolders()
    .map((folder) => join(folder, name))
    .filter(isExecutable);
}

export function hasProgram(name: string): boolean {
  return findPrograms(name).length > 0;
}

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** PATH with these folders in front. */
export function pathWith(...folders: string[]): string {
  return uniq([...folders, ...pathFolders()]).join(delimiter);
}

export function lastLines(text: string, count = 15): string {
  return text.trimEnd().split("\n").slice(-count).join("\n");
}

/** Runs a program quietly. A failure shows the end of what it printed. */
export async function run(
  program: string,
  args: readonly string[],
  options: { cwd?: string; env?: Record<string, string> } = {},
): Promise<void> {
  const result = await execa(program, args, { ...options, stdin: "ignore", all: true, reject: false });
  if (result.failed) throw new HoldfastError(`${result.shortMessage}\n${lastLines(result.all ?? "")}`.trimEnd());
}

export async function writeScript(file: string, body: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
}

export function shellQuote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
