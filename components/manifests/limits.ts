/** Far above real use. They bound the time and memory that one bad file can cost. docs/manifests.md lists them. */
export const LIMITS = {
  files: 10_000,
  fileMiB: 8,
  /** Keys, values, punctuation and runs of space. The parser's memory follows these, not bytes. */
  tokensPerFile: 1_000_000,
  /** Also the most items in a List. */
  documentsPerFile: 10_000,
  nesting: 100,
  aliasedValuesPerFile: 250_000,
  problemsPerManifest: 100,
  /** For each run of kustomize, helm or sops. */
  buildSeconds: 60,
  buildMiB: 64,
} as const;

export const MAX_FILE_BYTES = LIMITS.fileMiB * 1024 * 1024;

/** `10,000`. Intl would do it too, but takes longer to start than a file takes to read. */
export function formatCount(count: number): string {
  return String(count).replaceAll(/\B(?=(\d{3})+$)/g, ",");
}
