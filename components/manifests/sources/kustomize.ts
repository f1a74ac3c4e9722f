/** Builds a kustomization, and leads each field back to the file that has it. */
import { existsSync, realpathSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import get from "es-toolkit/compat/get";
import { isObject } from "../../kubernetes/schema/values.ts";
import { fileProblem, type Source } from "../problems.ts";
import { parseYaml, parseYamlFile, type YamlDocument, type YamlFile } from "../yaml/index.ts";
import { type Found, KUSTOMIZATIONS } from "./find.ts";
import { inputsOfKustomization } from "./kustomization.ts";
import { documentsIn, inScratch, run } from "./programs.ts";

const ORIGIN = "config.kubernetes.io/origin";

export async function buildKustomization({ path }: Found, repository: string | undefined): Promise<YamlFile> {
  const { resources, patches, problems } = await inputsOfKustomization(path, repository);
  if (problems.length > 0) return { documents: [], problems };
  const [real, file] = [realpathSync(path), KUSTOMIZATIONS.map((name) => join(path, name)).find(existsSync)!];
  const written = new Map<string, YamlFile>();
  for (const each of [...resources, ...patches]) written.set(each, await parseYamlFile(each));

  return inScratch(async (scratch) => {
    // Only the outermost kustomization can ask where each object came from.
    const outer = { resources: [relative(scratch, real)], buildMetadata: ["originAnnotations"] };
    await writeFile(join(scratch, "kustomization.yaml"), JSON.stringify(outer));
    const output = await run({
      program: "kustomize",
      // Its inputs have been checked, and as under Flux they may be anywhere in the repository. Plugins stay off.
      args: ["build", "--load-restrictor=LoadRestrictionsNone", scratch],
      file,
      explain: (said) => fileProblem(file, `kustomize cannot build this: ${causeIn(said, real)}`, fixFor(said)),
    });
    if (typeof output !== "string") {
      const syntax = resources.flatMap((each) => written.get(each)!.problems);
      return { documents: [], problems: syntax.length > 0 ? syntax : [output] };
    }
    const built = documentsIn(output).map((text) => parseYaml(text, file));
    const documents = built
      .flatMap((each) => each.documents)
      .map(({ value }) => {
        const { path: from, configuredIn } = takeOrigin(value);
        const origin = join(path, relative(real, resolve(scratch, from ?? configuredIn ?? real)));
        const versions = [...patches, origin].flatMap((each) => written.get(each)?.documents ?? []);
        return { value, source: sourceOf(value, origin, versions), isGenerated: !from };
      });
    const unread = built.flatMap((each) => each.problems.map(({ message, fix }) => fileProblem(file, message, fix)));
    return { documents, problems: unread };
  });
}

/** Kustomize repeats each folder on its way down. */
function causeIn(said: string, folder: string): string {
  return said
    .replaceAll(/accumulation err='.*?': (?=recursed|must|evalsymlink)/g, "")
    .replaceAll(/accumulating (resources|components): |recursed accumulation of path '[^']*': /g, "")
    .replaceAll(`${folder}/`, "");
}

function fixFor(said: string): string {
  if (/enable-helm/.test(said)) return "Put the chart in the repository, and list it in holdfast:folders.";
  return /plugins? (are )?disabled/.test(said) ? "holdfast runs no plugin, so do without it." : "Correct that.";
}

function takeOrigin(value: unknown): { path?: string; configuredIn?: string } {
  const annotations: unknown = get(value, "metadata.annotations");
  if (!isObject(annotations) || typeof annotations[ORIGIN] !== "string") return {};
  const [origin] = parseYaml(annotations[ORIGIN], "", { dialect: "1.2" }).documents;
  delete annotations[ORIGIN];
  return origin?.value ?? {};
}

/** A field is where the last patch has it, or else in the first file. A name may have gained a prefix or a suffix. */
function sourceOf(value: unknown, file: string, versions: YamlDocument[]): Source {
  return {
    file,
    locate(field) {
      const nameOf = (each: unknown) => String(get(each, "metadata.name"));
      const alike = versions.filter(
        (each) => get(each.value, "kind") === get(value, "kind") && nameOf(value).includes(nameOf(each.value)),
      );
      const longest = Math.max(...alike.map((each) => nameOf(each.value).length));
      const own = alike.filter((each) => nameOf(each.value).length === longest);
      const isSet = field[0] !== "metadata" || field.length > 2;
      const { source } = own.find((each) => isSet && get(each.value, [...field]) !== undefined) ?? own.at(-1) ?? {};
      return source ? { ...source.locate(field), file: source.file } : {};
    },
  };
}
