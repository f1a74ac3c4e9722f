/** kubectl lets a quoted value go on in a line that is not indented, where YAML does not. */
import { CST, Lexer } from "yaml";
import { MAX_FILE_BYTES } from "../limits.ts";

const QUOTED = /"(?:[^"\\]|\\[^])*"|'(?:[^']|'')*'/y;
const MARKS: string[] = [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR];

/** Indents such lines, which changes neither a value nor a line's number. */
export function withIndentedQuotes(written: string): string {
  let text = written;
  for (let read = 0; read < MAX_FILE_BYTES; read += text.length) {
    const { start, value } = firstCutShort(text) ?? {};
    if (start === undefined || !value || /^(---|\.\.\.)(\s|$)/m.test(value)) break;
    const indent = " ".repeat(start - text.lastIndexOf("\n", start));
    text = text.slice(0, start) + value.replaceAll("\n", `\n${indent}`) + text.slice(start + value.length);
  }
  return text;
}

function firstCutShort(text: string): { start: number; value?: string } | undefined {
  let [start, previous] = [0, ""];
  for (const lexeme of new Lexer().lex(text)) {
    if (previous !== CST.SCALAR && /^["']/.test(lexeme)) {
      QUOTED.lastIndex = start;
      const [value] = QUOTED.exec(text) ?? [];
      if (value !== lexeme) return { start, value };
    }
    previous = lexeme;
    if (!MARKS.includes(lexeme)) start += lexeme.length;
  }
  return undefined;
}
