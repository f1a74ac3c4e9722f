/** Finds the backend that Pulumi would use, if it is one that can be read without Pulumi. */
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { memoize } from "es-toolkit/function";
import type { Project } from "../project.ts";
import type { Bucket } from "./bucket.ts";
import { fileBucket, missing } from "./files.ts";
import { StoredStack } from "./stack.ts";

const postgresAt = memoize(async (url: string) => (await import("./postgres.ts")).postgresBucket(url));

export async function locateStack(project: Project, stack: string): Promise<StoredStack | undefined> {
  const bucket = await bucketAt(await backendOf(project), project.root);
  return bucket && new StoredStack(bucket, project.name, stack);
}

/** In Pulumi's own order. Empty means Pulumi Cloud. */
export async function backendOf({ backend }: Pick<Project, "backend">): Promise<string> {
  const chosen = process.env.PULUMI_BACKEND_URL || backend;
  if (chosen) return chosen;
  const file = join(process.env.PULUMI_HOME || join(homedir(), ".pulumi"), "credentials.json");
  const text = await readFile(file, "utf8").catch(missing);
  return (JSON.parse(text || "{}") as { current?: string }).current ?? "";
}

async function bucketAt(url: string, root: string): Promise<Bucket | undefined> {
  if (url.startsWith("postgres://")) return postgresAt(url);
  const path = /^file:\/\/([^?]*)/.exec(url)?.[1];
  return path === undefined ? undefined : fileBucket(resolve(root, path.replace(/^~(?=\/|$)/, homedir())));
}
