import { type JsonValue, query } from "jsonpath-rfc9535";

/** The first value at a path in kubectl's JSONPath, such as `{.status.phase}`. Throws if it is not a path. */
export function readField(object: unknown, path: string): JsonValue | undefined {
  const standard = path
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .replace(/^\$?/, "$")
    // kubectl lets a key hold "-", "/" and escaped dots, where the standard wants it quoted.
    .replaceAll(/"[^"]*"|'[^']*'|\.([a-z_](?:[\w/-]|\\\.)*)/gi, (all, key?: string) =>
      key ? `["${key.replaceAll("\\", "")}"]` : all,
    );
  return query(object as JsonValue, standard)[0];
}
