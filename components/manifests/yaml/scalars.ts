/**
 * What unquoted values mean to kubectl. That is close to YAML 1.1, but without its timestamps and sexagesimals, and
 * the library's own 1.1 schema would also read `.` and `e5` as numbers.
 */
import type { ScalarTag, SchemaOptions } from "yaml";

function tag(name: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag {
  return { tag: `tag:yaml.org,2002:${name}`, default: true, test, resolve };
}

function toInteger(text: string): number {
  const magnitude = Number(text.replaceAll(/[-+_]/g, "").replace(/^0(?=\d)/, "0o"));
  return text.startsWith("-") ? 0 - magnitude : magnitude;
}

export const KUBECTL_SCALARS: SchemaOptions = {
  schema: "failsafe",
  customTags: [
    "null",
    tag("bool", /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/, () => true),
    tag("bool", /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/, () => false),
    tag("int", /^[-+]?(?:0[xX]_*[\da-fA-F][\da-fA-F_]*|0[bB]_*[01][01_]*|0[oO]_*[0-7][0-7_]*)$/, toInteger),
    tag("int", /^[-+]?(?:0[0-7_]*|[1-9][\d_]*)$/, toInteger),
    // An exponent too large for a float leaves a string, as in the commit id 1234e567.
    tag("float", /^[-+]?(?:\.\d[\d_]*|\d[\d_]*(?:\.[\d_]*)?)(?:[eE][-+]?\d[\d_]*)?$/, (text) => {
      const number = Number(text.replaceAll("_", ""));
      return Number.isFinite(number) ? number : text;
    }),
    tag("float", /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/, () => Number.NaN),
  ],
};
