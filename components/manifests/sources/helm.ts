/** Renders a chart as Argo CD does: with `helm template`, and no release in the cluster. */
import { readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import get from "es-toolkit/compat/get";
import { attempt } from "es-toolkit/util";
import { differences } from "../../core/compare.ts";
import { formatPath, refusal, warning } from "../../core/findings.ts";
import { textsIn } from "../../core/sensitive.ts";
import { fileProblem, printablePart, type Problem, problemIn } from "../problems.ts";
import { parseYaml, parseYamlFile, type YamlDocument, type YamlFile } from "../yaml/index.ts";
import { CHART, findSources, type Found, type Inputs } from "./find.ts";
import { documentsIn, inScratch, run } from "./programs.ts";
import { decrypt, isEncrypted } from "./sops.ts";

export async function inputsOfChart({ path, folder }: Found, repository: string | undefined): Promise<Inputs> {
  const valuesFiles = folder.helm?.valuesFiles ?? [];
  const paths = [path, ...valuesFiles].map((each) => ({ path: each }));
  const { found, problems } = await findSources(paths, repository, { everyFile: true });
  // Helm would read such a name as several.
  const odd = valuesFiles.filter((file) => /[,"\n]/.test(resolve(file)));
  const unusable = odd.map((file) => fileProblem(file, "Helm cannot take a comma or a quote in a path.", "Rename it."));
  return { files: [...found.map((each) => each.path), ...valuesFiles], problems: [...problems, ...unusable] };
}

export async function buildChart(found: Found, repository: string | undefined): Promise<YamlFile> {
  const { path, folder } = found;
  const { files, problems } = await inputsOfChart(found, repository);
  if (problems.length > 0) return { documents: [], problems };
  const { releaseName = basename(resolve(path)), valuesFiles = [], kubeVersion, apiVersions = [] } = folder.helm ?? {};
  const values = await valuesIn(valuesFiles);
  if (values.problems.length > 0) return { documents: [], problems: values.problems };

  const args = [
    "template",
    "--include-crds",
    "--skip-tests",
    `--namespace=${folder.namespace ?? "default"}`,
    ...values.names.map((name) => `--values=${name}`),
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
    ...(files.some(mayReferOutside) ? ["--skip-schema-validation"] : []),
    "--",
    releaseName,
    resolve(path),
  ];
  const render = () =>
    inScratch(async (home) => {
      // With a home of its own it has no plugin, no repository and no kubeconfig.
      const [env, stdin] = [{ HOME: home, USERPROFILE: home }, values.secret && JSON.stringify(values.secret.value)];
      const hide = (said: string) => values.secret?.secrets?.reduce((all, each) => all.replaceAll(each, "…"), said);
      const explain = (said: string) => problemOf(hide(said) ?? said, path);
      const output = await run({ program: "helm", args, file: join(path, CHART), env, stdin, explain });
      return typeof output === "string" ? parseOutput(output, path) : { documents: [], problems: [output] };
    });
  const [first, second] = await Promise.all([render(), render()]);
  const failures = [first.problems, second.problems].find(({ length }) => length > 0) ?? unsteady(first, second);
  if (failures.length > 0) return { documents: [], problems: failures };

  const unused = first.documents.filter(isUnusedHook);
  const message = "This hook is for a deletion, a rollback or a test, which holdfast does not run, so it is left out.";
  return {
    documents: first.documents
      .filter((each) => !unused.includes(each))
      .map((each) => ({ ...each, secrets: values.secret?.secrets })),
    problems: unused.map(({ source }) => problemIn(source, warning([], message, "Turn it off in the values."))),
  };
}

/** One of them may be encrypted, and reaches Helm on its standard input. */
async function valuesIn(files: string[]): Promise<{ names: string[]; secret?: YamlDocument; problems: Problem[] }> {
  const read = await Promise.all(files.map((file) => parseYamlFile(file)));
  const [encrypted, another] = read.flatMap(({ documents }) => documents.filter(isEncrypted));
  const names = files.map((file) => (file === encrypted?.source.file ? "-" : resolve(file)));
  const tooMany =
    another && problemIn(another.source, refusal([], "Only one values file can be encrypted.", "Join them."));
  const { documents, problems } = await decrypt({ documents: encrypted ? [encrypted] : [], problems: [] });
  return {
    names,
    secret: documents[0],
    problems: [...read.flatMap((each) => each.problems), ...problems, tooMany ?? []].flat(),
  };
}

/** Helm fetches whatever a schema refers to, from any file or host. A packed chart is not looked into. */
function mayReferOutside(file: string): boolean {
  if (basename(file) !== "values.schema.json") return file.endsWith(".tgz");
  const [error, schema] = attempt((): unknown => JSON.parse(readFileSync(file, "utf8")));
  const isNear = /^(#|https?:\/\/json-schema\.org\/draft(-0[467]|\/20\d\d-\d\d)\/schema#?$)/;
  const { length } = JSON.stringify(schema ?? null).match(/"\$(ref|dynamicRef|recursiveRef|schema)":/g) ?? [];
  const near = [...textsIn(schema)].filter(({ name, text }) => /^\$(\w*ref|schema)$/i.test(name) && isNear.test(text));
  return !!error || near.length < length;
}

/** Helm names a template by the chart's name, which need not be its folder's. */
const fileOf = (chart: string, template: string) => join(chart, template.slice(template.indexOf("/") + 1));

function problemOf(said: string, chart: string): Problem {
  const [, template, line] = /([\w./-]+\/templates\/[\w./-]*\w)(?::(\d+))?/.exec(said) ?? [];
  const position = line ? { line: Number(line) } : undefined;
  const fix = /dependenc/.test(said)
    ? "Run `helm dependency build`, and commit its charts/."
    : "Correct that, or the values.";
  return fileProblem(
    template ? fileOf(chart, template) : join(chart, CHART),
    `helm cannot render this: ${said}`,
    fix,
    position,
  );
}

/** What Helm prints has lines of its own, so only the file can be told. */
function parseOutput(output: string, chart: string): YamlFile {
  let file = join(chart, CHART);
  const parsed = documentsIn(output).map((text) => {
    const [, template] = /^# Source: (.+)$/m.exec(text) ?? [];
    const source = { file: (file = template ? fileOf(chart, template) : file), locate: () => ({}) };
    const { documents, problems } = parseYaml(text, file);
    return {
      documents: documents.map(({ value }) => ({ value, source })),
      problems: problems.map(({ line: _line, column: _column, ...problem }) => problem),
    };
  });
  return { documents: parsed.flatMap((each) => each.documents), problems: parsed.flatMap((each) => each.problems) };
}

function unsteady(first: YamlFile, second: YamlFile): Problem[] {
  const [longer, other] = [first.documents, second.documents].sort((a, b) => b.length - a.length);
  return longer!.flatMap(({ value, source }, index) => {
    const fields = differences(value, other![index]?.value).map(({ path }) => formatPath(printablePart(path)));
    const message = `It renders differently each time, at ${fields.slice(0, 5).join(", ") || "its top"}, so every pass would change it.`;
    const fix =
      "Give the chart that value, or the name of an existing Secret, in place of one that it draws at random.";
    return fields.length > 0 ? problemIn(source, refusal([], message, fix)) : [];
  });
}

/** The others are applied like any object. */
function isUnusedHook({ value }: YamlDocument): boolean {
  const events: unknown = get(value, ["metadata", "annotations", "helm.sh/hook"]);
  return typeof events === "string" && !/install|upgrade/.test(events);
}
