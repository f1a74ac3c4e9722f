import { createInterface } from "node:readline/promises";

/** Without a terminal, the answer is empty. */
export async function ask(question: string): Promise<string> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return "";
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D both end the question with an error.
  return (await terminal.question(question).catch(() => "")).trim();
}

export async function confirm(question: string): Promise<boolean> {
  return (await ask(`${question} Type "yes": `)) === "yes";
}
