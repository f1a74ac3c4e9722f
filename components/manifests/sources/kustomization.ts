/** What a kustomization reads. Kustomize itself would follow it anywhere, to other hosts too. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { type FieldPath, refusal } from "../../core/findings.ts";
import { isObject } from "../../kubernetes/schema/values.ts";
import { problemIn } from "../problems.ts";
import { parseYaml, parseYamlFile, type YamlDocument, type YamlFile } from "../yaml/index.ts";
import { type Inputs, KUSTOMIZATIONS } from "./find.ts";
import { isOutside, OUTSIDE, outsideProblem } from "./folder.ts";

// Kustomize reads its fields in any case.
const RESOURCES = /^(resources|bases|components)$/iu;
/** Its built-in plugins, whose settings name files in turn. */
const PLUGINS = /^(generators|transformers|validators)$/iu;
const PATCHES = /^(path|paths|patchesStrategicMerge)$/iu;
const DATA = /^(files|envs|env|crds|configurations|targetFilePath)$/iu;
const REMOTE = /^([a-z][\w+.-]*:\/\/|git::|[\w.-]+@[\w.-]+[:/]|github\.com[:/])/i;

export interface KustomizeInputs extends Inputs {
  /** The files of manifests, and those of patches with the one that is applied last first. */
  resources: string[];
  patches: string[];
}

function* stringsIn(value: unknown, path: FieldPath = []): Generator<[FieldPath, string]> {
  if (typeof value === "string") yield [path, value];
  else if (Array.isArray(value)) for (const [at, item] of value.entries()) yield* stringsIn(item, [...path, at]);
  else if (isObject(value)) for (const [key, item] of Object.entries(value)) yield* stringsIn(item, [...path, key]);
}

export async function inputsOfKustomization(top: string, repository: string | undefined): Promise<KustomizeInputs> {
  const inputs: KustomizeInputs = { files: [], problems: [], resources: [], patches: [] };
  const seen = new Set<string>();
  /** As the user would write it, from wherever `top` was. */
  const shown = (path: string) => join(top, relative(realpathSync(top), path));

  async function enter(given: string): Promise<void> {
    const folder = realpathSync(given);
    if (seen.has(folder)) return;
    seen.add(folder);
    for (const file of KUSTOMIZATIONS.map((name) => shown(join(folder, name)))) {
      inputs.files.push(file);
      if (isOutside(file, repository)) inputs.problems.push(outsideProblem(file));
      else if (existsSync(file)) await follow(await parseYamlFile(file, { dialect: "1.2" }), folder);
    }
  }

  async function follow({ documents, problems }: YamlFile, folder: string): Promise<void> {
    inputs.problems.push(...problems);
    for (const document of documents)
      for (const [field, text] of stringsIn(document.value)) await followOne(document, field, text, folder);
  }

  async function followOne({ source }: YamlDocument, field: FieldPath, text: string, folder: string): Promise<void> {
    const key = String(field.findLast((step) => typeof step === "string"));
    const refuse = (message: string, fix: string) =>
      void inputs.problems.push(problemIn(source, refusal(field, message, fix)));
    const [isResource, isPlugin] = [RESOURCES, PLUGINS].map((keys) => field.length === 2 && keys.test(key));
    if (!isResource && !isPlugin && !PATCHES.test(key) && !DATA.test(key)) return;

    const name = /^files$/iu.test(key) ? text.slice(text.indexOf("=") + 1) : text;
    const path = resolve(folder, name);
    if (REMOTE.test(name))
      return refuse("This is remote, so it could change without a commit.", "Copy it in with `kustomize localize`.");
    if (isOutside(path, repository)) return refuse(...OUTSIDE);
    const isText = /[\n{]|: /.test(name);
    if (isPlugin && isText) await follow(parseYaml(text, source.file, { dialect: "1.2" }), folder);
    if (!existsSync(path)) {
      if (!isText) inputs.files.push(shown(path));
      const isNeeded = isResource || (!isText && /^patches|Generator$/i.test(String(field[0])));
      return isNeeded ? refuse("There is no such file or folder.", "Check the path.") : undefined;
    }
    if (statSync(path).isDirectory()) {
      if (isPlugin) refuse("holdfast cannot tell what a folder of plugins would read.", "List its files here.");
      return isResource ? enter(path) : undefined;
    }
    inputs.files.push(shown(path));
    if (isResource) inputs.resources.push(shown(path));
    else if (PATCHES.test(key)) inputs.patches.push(shown(path));
    else if (isPlugin) await follow(await parseYamlFile(shown(path), { dialect: "1.2" }), folder);
  }

  await enter(top);
  const depth = (file: string) => relative(top, dirname(file)).split("..").length;
  return { ...inputs, patches: inputs.patches.toReversed().toSorted((a, b) => depth(a) - depth(b)) };
}
