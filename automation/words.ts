/** Wording that the terminal, the service and the dashboard share. */

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** The lines that only one of two values has, if either is the text of a file. */
export function changedLines(from: unknown, to: unknown): { removed: string[]; added: string[] } | undefined {
  if (![from, to].some((value) => typeof value === "string" && value.includes("\n"))) return undefined;
  // Config files are padded to their longest key, so one new key would otherwise change every line.
  const linesOf = (text: unknown) =>
    new Set(
      String(text ?? "")
        .replaceAll(/(?<! ) +=/g, " =")
        .split("\n")
        .filter(Boolean),
    );
  const [old, wanted] = [linesOf(from), linesOf(to)];
  return { removed: [...old].filter((line) => !wanted.has(line)), added: [...wanted].filter((line) => !old.has(line)) };
}
