/** A stack's files in a self-managed backend, as pkg/backend/diy in pulumi/pulumi lays them out. Never writes state. */
import { gunzipSync, zstdDecompressSync } from "node:zlib";
import { z } from "zod";
import type { Holder } from "../locks.ts";
import type { Bucket } from "./bucket.ts";

const ENCODINGS: Record<string, (bytes: Buffer) => Buffer> = {
  ".json": (bytes) => bytes,
  ".json.gz": gunzipSync,
  ".json.zst": zstdDecompressSync,
};

const lockSchema = z.object({ pid: z.number(), username: z.string(), hostname: z.string(), timestamp: z.string() });

export class StoredStack {
  readonly #bucket: Bucket;
  readonly #path: string;

  constructor(bucket: Bucket, project: string, stack: string) {
    this.#bucket = bucket;
    this.#path = `${project}/${stack}`;
  }

  /** Changes with every checkpoint. Undefined if the stack is not there, or is in the layout from before Pulumi 3.61. */
  async version(): Promise<string | undefined> {
    for (const extension of Object.keys(ENCODINGS)) {
      const version = await this.#bucket.version(`.pulumi/stacks/${this.#path}${extension}`);
      if (version) return version;
    }
    return undefined;
  }

  /** What `pulumi stack export` gives as its deployment, with the secrets encrypted. */
  async deployment(): Promise<unknown> {
    for (const [extension, decode] of Object.entries(ENCODINGS)) {
      const bytes = await this.#bucket.read(`.pulumi/stacks/${this.#path}${extension}`);
      if (bytes)
        return (JSON.parse(decode(bytes).toString()) as { checkpoint: { latest?: unknown } }).checkpoint.latest;
    }
    throw new Error(`The state of ${this.#path} has gone from the backend.`);
  }

  async locks(): Promise<Holder[]> {
    const folder = `.pulumi/locks/organization/${this.#path}`;
    const names = (await this.#bucket.list(folder)).filter((name) => name.endsWith(".json"));
    const files = await Promise.all(names.map((name) => this.#bucket.read(`${folder}/${name}`)));
    return files.flatMap((bytes) => {
      if (!bytes) return [];
      const { pid, username, hostname, timestamp } = lockSchema.parse(JSON.parse(bytes.toString()));
      return { pid, user: username, host: hostname, since: Date.parse(timestamp) };
    });
  }

  /** Every update leaves two copies of the state, named after its time in nanoseconds, and Pulumi removes none. */
  async prune(keep: number): Promise<void> {
    for (const folder of [`.pulumi/history/${this.#path}`, `.pulumi/backups/${this.#path}`]) {
      const byTime = Map.groupBy(await this.#bucket.list(folder), (name) => /^.*[.-](\d{19})\./.exec(name)?.[1] ?? "");
      const old = [...byTime.keys()].filter(Boolean).toSorted().slice(0, -keep);
      const keys = old.flatMap((time) => byTime.get(time)!.map((name) => `${folder}/${name}`));
      if (keys.length > 0) await this.#bucket.remove(keys);
    }
  }
}
