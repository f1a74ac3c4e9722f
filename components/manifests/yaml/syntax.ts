/** Text to syntax trees, within the limits. */
import { Composer, type CST, type Document, type ErrorCode, Lexer, type LineCounter, Parser } from "yaml";
import { type Finding, refusal } from "../../core/findings.ts";
import { formatCount, LIMITS } from "../limits.ts";
import { KUBECTL_SCALARS } from "./scalars.ts";

export type YamlDialect = "kubectl" | "1.2";

/** A finding at an offset in the text. */
export interface Fault extends Finding {
  offset: number;
}

/** Ends the reading of a file. */
export class LimitError extends Error {
  readonly fault: Fault;

  constructor(offset: number, message: string, fix: string) {
    super(message);
    this.fault = { ...refusal([], message, fix), offset };
  }
}

export function tooDeep(offset: number): LimitError {
  return new LimitError(offset, `The nesting is deeper than the limit of ${LIMITS.nesting} levels.`, "Flatten it.");
}

export function composeDocuments(text: string, dialect: YamlDialect, lines: LineCounter): Iterable<Document.Parsed> {
  const composer = new Composer({
    ...(dialect === "kubectl" && KUBECTL_SCALARS),
    merge: true,
    resolveKnownTags: false,
    // The library's search for duplicates is quadratic; inspection does it instead.
    uniqueKeys: false,
  });
  // A forced document carries the errors of a file that has no other.
  return composer.compose(parse(lex(text), lines), true, text.length);
}

function lex(text: string): string[] {
  const lexemes: string[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    if (lexemes.push(lexeme) <= LIMITS.tokensPerFile) continue;
    const message = `The file has more than the limit of ${formatCount(LIMITS.tokensPerFile)} YAML tokens.`;
    throw new LimitError(0, message, "Split it into several.");
  }
  return lexemes;
}

function* parse(lexemes: string[], lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  for (const lexeme of lexemes) {
    for (const token of parser.next(lexeme)) {
      yield token;
      // Outside a document the parser cannot recover: every later token would be an error too.
      if (token.type === "error") return;
    }
    // Besides the open collections, the stack holds the document and a scalar.
    if (parser.stack.length > LIMITS.nesting + 2) throw tooDeep(parser.offset);
  }
  yield* parser.end();
}

export const NOT_YAML = "This is not valid YAML.";
const QUOTE_IT = "If this is meant as text, put it in quotes.";
const INDENT = "Check the indentation here and on the line above.";

/** The library's own messages can quote the source, which may be a secret. */
const EXPLANATIONS: Partial<Record<ErrorCode, [message: string, fix: string]>> = {
  BAD_DQ_ESCAPE: ["A backslash in double quotes starts no valid escape.", "Double it, or use single quotes."],
  BAD_INDENT: ["The indentation is wrong, or a bracket is not closed.", INDENT],
  BAD_SCALAR_START: ["An unquoted value starts with a character that YAML reserves.", QUOTE_IT],
  BLOCK_AS_IMPLICIT_KEY: [
    'A line is indented too far, or an unquoted value holds ": ".',
    "Check the indentation here and on the line below, or put the value in quotes.",
  ],
  BLOCK_IN_FLOW: ["A bracket is not closed, or a comma is missing.", "Check the brackets and commas up to here."],
  MISSING_CHAR: ["A closing quote, a bracket, a comma or a colon is missing.", "Check this line and those above."],
  MULTILINE_IMPLICIT_KEY: ["A key has no colon and space after it, or a line is wrongly indented.", INDENT],
  TAB_AS_INDENT: ["A tab is used for indentation.", "Indent with spaces."],
  TAG_RESOLVE_FAILED: ['A value starts with "!", which makes it a YAML tag that holdfast does not know.', QUOTE_IT],
};

/** What pasting leaves in a line, and an editor may not show. */
const DEBRIS: [RegExp, message: string, fix: string][] = [
  [/\r(?!$)/, "A line ends with a carriage return alone.", "Save the file with LF or CRLF line endings."],
  [/\u00a0/, "This line has a no-break space (U+00A0).", "Replace it with an ordinary space."],
  [/^```/, "This line is a Markdown code fence.", "Remove it."],
];

/** Only the first, since the rest usually follow from it. */
export function syntaxFault({ errors, warnings }: Document.Parsed, text: string): Fault | undefined {
  // The library only warns of an unknown tag, and then loses the text of `password: !abc`.
  const error = errors[0] ?? warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (!error) return undefined;
  const [offset] = error.pos;
  const end = text.indexOf("\n", offset);
  const line = text.slice(text.lastIndexOf("\n", offset - 1) + 1, end < 0 ? undefined : end);
  const [, message, fix] = DEBRIS.find(([pattern]) => pattern.test(line)) ?? [
    error.code,
    ...(EXPLANATIONS[error.code] ?? ["Something here is out of place.", `${INDENT} ${QUOTE_IT}`]),
  ];
  return { ...refusal([], `${NOT_YAML} ${message}`, fix), offset };
}
