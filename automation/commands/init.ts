/** The files of a new project. */
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { stringify } from "yaml";
import { HoldfastError } from "../../components/core/findings.ts";
import manifest from "../../package.json" with { type: "json" };

const SCHEMAS = "node_modules/holdfast/schemas";

const example = (path: string) => readFile(new URL(import.meta.resolve(`#example/${path}`)), "utf8");
const json = (value: object) => `${JSON.stringify(value, undefined, 2)}\n`;
const modeline = (schema: string) => `# yaml-language-server: $schema=${schema}\n`;

/** Without these there is no project, so finding one of them stops everything. */
async function ownFiles(name: string, context: string): Promise<Record<string, string>> {
  const config = { "holdfast:clusters": { local: { context } }, "holdfast:policy": { apply: "safe" } };
  return {
    "Pulumi.yaml": stringify({
      name,
      runtime: { name: "nodejs", options: { typescript: false, nodeargs: "--import holdfast/lean" } },
      // With this ending it is an ES module, whatever package.json says.
      main: "stacks/index.mts",
      stackConfigDir: "stacks",
      options: { refresh: "always" },
    }),
    "stacks/index.mts": await example("index.ts"),
    "stacks/Pulumi.dev.yaml": modeline(`../${SCHEMAS}/settings.json`) + stringify({ config }),
    "stacks/dev/rabbitmq.yaml": modeline(`../../${SCHEMAS}/manifest.json`) + (await example("dev/rabbitmq.yaml")),
  };
}

/** A folder often has these already. */
function commonFiles(name: string): Record<string, string> {
  const dependencies = { ...manifest.peerDependencies, holdfast: `^${manifest.version}` };
  const schemas = {
    [`./${SCHEMAS}/manifest.json`]: ["stacks/*/**/*.yaml", "stacks/*/**/*.yml"],
    [`./${SCHEMAS}/settings.json`]: ["stacks/Pulumi.*.yaml"],
  };
  return {
    "package.json": json({ name, private: true, type: "module", dependencies }),
    ".gitignore": "node_modules/\n.holdfast/\n",
    ".vscode/settings.json": json({ "yaml.schemas": schemas }),
  };
}

export async function requireNoProject(root: string): Promise<void> {
  const taken = Object.keys(await ownFiles("", "")).filter((path) => existsSync(join(root, path)));
  if (taken.length === 0) return;
  throw new HoldfastError(
    `${resolve(root)} has ${taken.join(", ")} already, so nothing was written. Name another folder.`,
  );
}

export async function writeProject(root: string, context: string): Promise<{ written: string[]; kept: string[] }> {
  const name =
    basename(resolve(root))
      .toLowerCase()
      .replaceAll(/[^a-z0-9]+/g, "-")
      .replaceAll(/^-|-$/g, "")
      .slice(0, 60) || "platform";
  const files = Object.entries({ ...(await ownFiles(name, context)), ...commonFiles(name) });
  const result = { written: [] as string[], kept: [] as string[] };
  for (const [path, text] of files) {
    const file = join(root, path);
    if (existsSync(file)) {
      result.kept.push(path);
      continue;
    }
    await mkdir(dirname(file), { recursive: true })
      .then(() => writeFile(file, text, { flag: "wx" }))
      .catch(({ code }: NodeJS.ErrnoException) => {
        throw new HoldfastError(`${file} cannot be written (${code}). Name another folder.`);
      });
    result.written.push(path);
  }
  return result;
}
