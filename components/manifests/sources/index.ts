/** From folders to plain values: read or built, and decrypted. */
import { isObject } from "../../kubernetes/schema/values.ts";
import { parseYamlFile, type YamlDocument, type YamlFile } from "../yaml/index.ts";
import { findSources, type Found, type Inputs } from "./find.ts";
import { type Folder, isOutside } from "./folder.ts";
import { buildChart, inputsOfChart } from "./helm.ts";
import { inputsOfKustomization } from "./kustomization.ts";
import { buildKustomization } from "./kustomize.ts";
import { decrypt } from "./sops.ts";

/** A file or a build. */
export interface Batch extends YamlFile {
  namespace?: string;
}

const READERS = {
  file: ({ path }: Found) => parseYamlFile(path),
  kustomization: buildKustomization,
  chart: buildChart,
};

export async function readSources(folders: readonly Folder[], repository: string | undefined): Promise<Batch[]> {
  const { found, problems } = await findSources(folders, repository);
  const batches: Promise<Batch>[] = [];
  for (const each of found) {
    const read = await READERS[each.type](each, repository);
    batches.push(decrypt(read).then((batch) => ({ ...batch, namespace: each.folder.namespace })));
  }
  return [{ documents: [], problems }, ...(await Promise.all(batches))];
}

/** Every file that `readSources` would read, or would if it were there. It runs no program. */
export async function inputsOf(folders: readonly Folder[], repository: string | undefined): Promise<string[]> {
  const { found, problems } = await findSources(folders, repository);
  // What is outside has a name here by which it cannot be read.
  const within = (files: string[]) => files.map((file) => (isOutside(file, repository) ? `${file} (outside)` : file));
  const files = within(problems.map(({ file }) => file));
  const add = (inputs: Inputs) => files.push(...within([...inputs.files, ...inputs.problems.map(({ file }) => file)]));
  for (const each of found) {
    if (each.type === "file") files.push(each.path);
    else if (each.type === "chart") add(await inputsOfChart(each, repository));
    else add(await inputsOfKustomization(each.path, repository));
  }
  return files;
}

/** A kind that has no namespace drops it again. */
export function inNamespace(document: YamlDocument, namespace: string | undefined): YamlDocument {
  const { value } = document;
  if (!namespace || !isObject(value) || !isObject(value.metadata) || value.metadata.namespace) return document;
  return { ...document, value: { ...value, metadata: { ...value.metadata, namespace } } };
}
