/** Who may use the API, and for what. */
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { z } from "zod";
import { explained, strictObject } from "../../../components/kubernetes/schema/values.ts";
import { checkValue } from "../../../components/manifests/issues.ts";
import { fileProblem, InvalidInput, problemIn } from "../../../components/manifests/problems.ts";
import { parseYamlFile } from "../../../components/manifests/yaml/index.ts";

const tokensSchema = z
  .array(
    strictObject({
      /** History shows it for what the token has approved. */
      name: z.string().min(1).max(100),
      role: z.enum(["read", "approve"]),
      token: z
        .string()
        .refine(
          (text) => /^[\w.~+/-]{20,500}=*$/.test(text),
          explained(
            "This is too short for a token, or has a character that a header cannot carry.",
            "Make one with `openssl rand -hex 24`.",
          ),
        ),
    }),
  )
  .min(1)
  .refine(
    (all) => new Set(all.map(({ token }) => token)).size === all.length,
    explained("Two entries have the same token.", "Give each its own."),
  );

export type Token = z.infer<typeof tokensSchema>[number];

export function dataFolderOf(root: string): string {
  return join(root, ".holdfast", "service");
}

export function ownTokensFile(folder: string): string {
  return join(folder, "tokens.yaml");
}

export async function readTokens(file: string): Promise<Token[]> {
  const { documents, problems } = await parseYamlFile(file, { dialect: "1.2" });
  const [document] = documents;
  if (problems.length > 0) throw new InvalidInput(problems);
  if (!document)
    throw new InvalidInput([
      fileProblem(file, "The file has no tokens.", "List each with a name, a role and a token."),
    ]);
  const checked = checkValue(tokensSchema, document.value);
  if ("findings" in checked)
    throw new InvalidInput(checked.findings.map((finding) => problemIn(document.source, finding)));
  return checked.value;
}

/** Makes one token for each role, unless the file is there. */
export async function ensureTokens(file: string): Promise<void> {
  if (existsSync(file)) return;
  const make = (name: string, role: Token["role"]): Token => ({ name, role, token: randomBytes(24).toString("hex") });
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, stringify([make("admin", "approve"), make("viewer", "read")]), { mode: 0o600 });
}

export function isSameSecret(a: string, b: string): boolean {
  const [first, second] = [a, b].map((text) => createHash("sha256").update(text).digest()) as [Buffer, Buffer];
  return timingSafeEqual(first, second);
}
