/** Where a self-managed backend keeps its files. Keys are as Pulumi spells them. */
export interface Bucket {
  /** The names of the files directly in a folder. */
  list(folder: string): Promise<string[]>;
  read(key: string): Promise<Buffer | undefined>;
  /** Changes with every write. */
  version(key: string): Promise<string | undefined>;
  /** Replaces `to` at once. */
  copy(from: string, to: string): Promise<void>;
  /** For people. */
  nameOf(key: string): string;
  remove(keys: string[]): Promise<void>;
}
