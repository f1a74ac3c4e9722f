import { createInterface } from "node:readline/promises";

/** Without a terminal, the answer is no. */
export async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return false;
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D both end the question with an error, and both mean no.
  return (await terminal.question(`${question} Type "yes": `).catch(() => "")).trim() === "yes";
}
