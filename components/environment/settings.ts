/** holdfast's part of Pulumi's stack file. */
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { explained, labelsSchema, mapOf, strictObject } from "../kubernetes/api/schema.ts";
import { digestOf } from "../kubernetes/compare.ts";
import { refusal } from "../kubernetes/findings.ts";
import { checkValue } from "./issues.ts";
import { nearest } from "./nearest.ts";
import { policySchema } from "./policy.ts";
import { fileProblem, type Problem, problemIn } from "./problems.ts";
import { parseYamlFile } from "./yaml.ts";

/** Takes the manifests that name no placement. */
export const LOCAL = "local";
export const STACKS = "stacks";

const clusterName = z
  .string()
  .refine((name) => /^[\w.-]+$/.test(name), explained("This is not a name.", "Use letters, digits, - and _."));

const encrypted = z.custom<{ secure: string }>(
  (value) => typeof (value as { secure?: unknown } | null)?.secure === "string",
  explained("This secret is not encrypted.", "Set it again with `pulumi config set --secret --path`."),
);

const shape = {
  "holdfast:clusters": mapOf(
    strictObject({
      /** Required, so that an environment never follows whichever context happens to be current. */
      context: z.string().min(1),
      /** A path, relative to the project. Left out, `$KUBECONFIG` or `~/.kube/config`. */
      kubeconfig: z.string().min(1).optional(),
      labels: labelsSchema.optional(),
    }),
    clusterName,
  ).refine(
    (clusters) => LOCAL in clusters,
    explained(`No cluster is named ${LOCAL}.`, `Add "${LOCAL}: {context: …}".`),
  ),
  "holdfast:policy": policySchema,
  "holdfast:secrets": mapOf(encrypted).default({}),
};

export const stackFileSchema = z.object({ config: z.looseObject(shape) }).transform(({ config }) => ({
  clusters: config["holdfast:clusters"],
  policy: config["holdfast:policy"].apply,
  windows: config["holdfast:policy"].windows,
  follow: config["holdfast:policy"].follow,
  ignoreManagers: config["holdfast:policy"].ignoreManagers,
  /** Changes with any setting, encrypted ones and those of other packages too. */
  digest: digestOf(config),
  secretNames: Object.keys(config["holdfast:secrets"]),
  /** The settings of other packages that are plain text. */
  config: Object.fromEntries(
    Object.entries(config).filter((entry): entry is [string, string] => typeof entry[1] === "string"),
  ),
}));

export type Settings = z.output<typeof stackFileSchema>;
export type Policy = Settings["policy"];

export function settingsFileOf(root: string, environment: string): string {
  return join(root, STACKS, `Pulumi.${environment}.yaml`);
}

export async function listEnvironments(root: string): Promise<string[]> {
  const files = await readdir(join(root, STACKS));
  return files.flatMap((file) => /^Pulumi\.(.+)\.yaml$/.exec(file)?.[1] ?? []).toSorted();
}

export async function readSettings(file: string): Promise<{ settings?: Settings; problems: Problem[] }> {
  const { documents, problems } = await parseYamlFile(file, { dialect: "1.2" });
  const [document] = documents;
  if (problems.length > 0) return { problems };
  if (!document) return { problems: [fileProblem(file, "The file is empty.", "Add config with holdfast:clusters.")] };

  const checked = checkValue(stackFileSchema, document.value);
  const findings = [...unknownKeys(document.value), ...("findings" in checked ? checked.findings : [])];
  if ("value" in checked && findings.length === 0) return { settings: checked.value, problems: [] };
  return { problems: findings.map((finding) => problemIn(document.source, finding)) };
}

/** Other packages have keys in the same map, so only ours are checked. */
function unknownKeys(file: unknown) {
  const known = Object.keys(shape);
  return Object.keys((file as { config?: object }).config ?? {})
    .filter((key) => key.startsWith("holdfast:") && !known.includes(key))
    .map((key) => {
      const meant = nearest(key, known);
      const fix = meant ? `Did you mean "${meant}"?` : `Use one of ${known.join(", ")}.`;
      return refusal(["config", key], "There is no such setting.", fix);
    });
}
