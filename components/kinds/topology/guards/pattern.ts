/** RabbitMQ's patterns, which are unanchored PCRE over bytes, as far as JavaScript gives the same answers. Pure. */
import { createContext, runInContext } from "node:vm";

/** Far more than any pattern needs that does not backtrack without end. */
const TIME_LIMIT_MS = 1_000;

const ESCAPE = String.raw`\\(?:[dDwWsSbB]|[^A-Za-z0-9])`;
const CLASS = String.raw`\[\^?(?:${ESCAPE}|[^\\[\]])+\]`;
const GROUP = String.raw`\((?:\?(?::|<?[=!])|(?![?*]))`;
/** The syntax that both dialects read alike. To JavaScript `\A` is a letter, and `[[:alpha:]]` a class and a bracket. */
const SHARED = new RegExp(String.raw`${ESCAPE}|(?!\[\^\])${CLASS}|${GROUP}|\{\d+(?:,\d*)?\}|[^\\[({]`, "gy");
/** To the broker some bytes above 127 are letters or spaces. */
const DEPENDS_ON_LOCALE = /\\[wsb]/i;

const TEST_ALL = "texts.map((text) => expression.test(text))";
let sandbox: object | undefined;

const bytesOf = (text: string) => Buffer.from(text).toString("latin1");

/** Whether `pattern` matches each name. A name is left out if that cannot be told. */
export function matchAll(pattern: string, names: readonly string[]): Map<string, boolean> {
  const source = bytesOf(pattern);
  if (source.replaceAll(SHARED, "") !== "") return new Map();
  const doubtful = DEPENDS_ON_LOCALE.test(source) ? /[^ -~]/ : /[\r\n]/;
  const clear = names.filter((name) => !doubtful.test(name));
  try {
    sandbox ??= createContext();
    Object.assign(sandbox, { expression: new RegExp(source), texts: clear.map(bytesOf) });
    const answers = runInContext(TEST_ALL, sandbox, { timeout: TIME_LIMIT_MS }) as boolean[];
    return new Map(clear.map((name, index) => [name, answers[index]!]));
  } catch {
    return new Map();
  }
}
