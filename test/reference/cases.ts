/** The operators' recorded output. It is under their licence, so it lives beside the repository and not in it. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseAllDocuments } from "yaml";
import type { KubeObject } from "../../components/core/objects.ts";

export const ROOT = resolve(import.meta.dirname, "../..");

export interface Case {
  name: string;
  /** Where the operator ran it. */
  namespace: string;
  /** The path of the manifest. */
  input: string;
  /** The operator's objects; absent if the manifest was refused. */
  expected?: KubeObject[];
  /** What kubectl printed, if the manifest was refused. */
  refused?: string;
}

export function readCases(operator: string): Case[] {
  const folder = resolve(ROOT, "../shared/reference", operator);
  if (!existsSync(folder)) throw new Error(`The reference output is missing: there is no ${folder}.`);
  return readdirSync(folder).map((name) => {
    const path = (file: string) => join(folder, name, file);
    const common = { name, namespace: `${operator}-${name}`, input: path("input.yaml") };
    if (existsSync(path("refused.txt"))) return { ...common, refused: readFileSync(path("refused.txt"), "utf8") };
    const documents = parseAllDocuments(readFileSync(path("expected.yaml"), "utf8"), { version: "1.1" });
    return { ...common, expected: documents.map((document) => document.toJS() as KubeObject) };
  });
}
