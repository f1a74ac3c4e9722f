/** Results go to standard output; progress, warnings and errors to standard error. */
import { styleText } from "node:util";
import { HoldfastError } from "../../components/core/findings.ts";

export const EXIT = { done: 0, failed: 1, changes: 2 } as const;

export type Style = Parameters<typeof styleText>[0];

/** Colours only what goes to a terminal that wants it. */
export function paint(style: Style, text: string): string {
  return styleText(style, text);
}

/** Text from manifests and clusters must not be able to move the cursor or retitle the window. */
export function plain(text: string): string {
  return text.replaceAll(/(?![\n\t])\p{Cc}/gu, "\uFFFD");
}

export function indent(text: string, spaces: number): string {
  return text.replaceAll(/^(?=.)/gm, " ".repeat(spaces));
}

export function printJson(value: unknown): void {
  console.log(JSON.stringify(value, undefined, 2));
}

export function reportFailure(error: unknown): void {
  process.exitCode = EXIT.failed;
  if (!(error instanceof HoldfastError)) return console.error(error);
  console.error(plain(error.message));
  if (process.argv.includes("--json")) {
    printJson({ result: "failed", error: error.message, problems: "problems" in error ? error.problems : [] });
  }
}
