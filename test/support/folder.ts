/** Files for unit tests. */
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

export const SETTINGS = "config:\n  holdfast:clusters:\n    local: {context: nowhere, kubeconfig: kubeconfig}\n";

/** A temporary folder that goes when the test ends. */
export async function folderWith(files: Record<string, string> = {}): Promise<string> {
  const root = await mkdtemp(join(tmpdir(), "holdfast-unit-"));
  onTestFinished(() => rm(root, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  }
  return root;
}

/** A project whose environment `dev` is on no cluster. */
export function projectWith(files: Record<string, string>): Promise<string> {
  return folderWith({
    "Pulumi.yaml": "name: p\nstackConfigDir: stacks\n",
    "stacks/Pulumi.dev.yaml": SETTINGS,
    ...files,
  });
}
