export function examplesText(examples: string[]): string {
  return `\nExamples:\n${examples.map((example) => `  holdfast ${example}`).join("\n")}`;
}
