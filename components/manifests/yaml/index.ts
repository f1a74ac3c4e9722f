/** A YAML or JSON file as plain values that remember where they were written. */
import { LineCounter } from "yaml";
import { readText } from "../files.ts";
import { formatCount, LIMITS } from "../limits.ts";
import { type Position, printablePart, type Problem, type Source } from "../problems.ts";
import { inspect } from "./inspect.ts";
import { offsetOf } from "./locate.ts";
import { withIndentedQuotes } from "./quotes.ts";
import { composeDocuments, type Fault, LimitError, NOT_YAML, syntaxFault, type YamlDialect } from "./syntax.ts";

export interface YamlDocument {
  value: unknown;
  source: Source;
  /** The values that were decrypted for it. */
  secrets?: string[];
  /** A generator of Kustomize made it. */
  isGenerated?: boolean;
}

export interface YamlFile {
  /** The documents that have content and no problem. */
  documents: YamlDocument[];
  problems: Problem[];
}

export interface YamlOptions {
  /**
   * What unquoted values mean: `on` is true and `0644` is octal to kubectl, but not in YAML 1.2.
   * @default "kubectl"
   */
  dialect?: YamlDialect;
}

export async function parseYamlFile(file: string, options?: YamlOptions): Promise<YamlFile> {
  const text = await readText(file);
  return typeof text === "string" ? parseYaml(text, file, options) : { documents: [], problems: [text] };
}

export function parseYaml(text: string, file: string, { dialect = "kubectl" }: YamlOptions = {}): YamlFile {
  const strict = parseStrictly(text, file, dialect);
  const indented = strict.problems.some(({ message }) => message.startsWith(NOT_YAML)) && withIndentedQuotes(text);
  // A quote that was never closed would swallow the lines after it, and is best reported where it is.
  const lenient = indented && indented !== text ? parseStrictly(indented, file, dialect) : undefined;
  return lenient?.problems.length === 0 ? lenient : strict;
}

function parseStrictly(text: string, file: string, dialect: YamlDialect): YamlFile {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const positionOf = (offset: number): Position => {
    const { line, col } = lines.linePos(offset);
    return { line, column: col };
  };
  const toProblem = ({ offset, field, ...finding }: Fault): Problem => ({
    ...finding,
    field: printablePart(field),
    file,
    ...positionOf(offset),
  });

  const documents: YamlDocument[] = [];
  const problems: Problem[] = [];
  const aliasUse = { values: 0, characters: 0 };
  let count = 0;
  // The library makes an Error for every bad token, and a million stack traces take a gigabyte.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    for (const document of composeDocuments(text, dialect, lines)) {
      if (++count > LIMITS.documentsPerFile) {
        const message = `The file has more than the limit of ${formatCount(LIMITS.documentsPerFile)} documents.`;
        throw new LimitError(document.range[0], message, "Split it into several.");
      }
      const root = document.contents;
      const syntax = syntaxFault(document, text);
      if (syntax) problems.push(toProblem(syntax));
      if (syntax || !root) continue;

      const faults = inspect(root, aliasUse);
      problems.push(...faults.map(toProblem));
      if (faults.length > 0) continue;

      const value: unknown = document.toJS();
      if (value === null) continue;
      documents.push({ value, source: { file, locate: (field) => positionOf(offsetOf(root, field)) } });
    }
  } catch (error) {
    if (!(error instanceof LimitError)) throw error;
    return { documents: [], problems: [toProblem(error.fault)] };
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
  return { documents, problems };
}
