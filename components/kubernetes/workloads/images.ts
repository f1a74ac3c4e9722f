/** The tag alone: a colon before the last slash belongs to a registry port, and one after `@` to a digest. */
export function tagOf(image: string): string | undefined {
  return /:([^:/]+)$/.exec(image.replace(/@.*/, ""))?.[1];
}
