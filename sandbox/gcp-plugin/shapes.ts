/** Values in Terraform's shape and in Pulumi's, translated as the provider's schema directs. Pure. */
import { ExtData } from "@msgpack/msgpack";
import get from "es-toolkit/compat/get";
import { mapValues, omitBy } from "es-toolkit/object";
import { isObject, type JsonObject } from "../../components/kubernetes/schema/values.ts";
import type { Block } from "./protocol.ts";

export interface Property {
  /** In Terraform, and in Pulumi. */
  name: string;
  key: string;
  settable: boolean;
  computed?: boolean;
  sensitive?: boolean;
  /** For a list of objects. Pulumi shows one of at most one item as that item. */
  inner?: Property[];
  lone?: boolean;
}

const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const SECRET = { "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270" };

type TerraformType = string | [string, TerraformType | Record<string, TerraformType>];

export function pulumiKey(name: string, many = false): string {
  const camel = name.replace(/^terraform/, "pulumi").replaceAll(/_\w/g, (pair) => pair[1]!.toUpperCase());
  return many ? camel.replace(/(?<=[^s])$/, "s").replace(/ys$/, "ies") : camel;
}

function typed(name: string, type: TerraformType): Property {
  const many = /^(list|set)$/.test(type[0]!);
  const item = type[1] as TerraformType;
  const inner =
    many && item[0] === "object"
      ? Object.entries(item[1] as Record<string, TerraformType>).map((member) => typed(...member))
      : undefined;
  return { name, key: pulumiKey(name, many), settable: false, inner };
}

export function propertiesOf({ attributes, blocks }: Block): Property[] {
  return [
    ...attributes.map(({ name, type, required, optional, computed, sensitive }) => ({
      ...typed(name, JSON.parse(type) as TerraformType),
      settable: name !== "id" && (required || optional),
      computed,
      sensitive,
    })),
    ...blocks.map(({ name, block, maxItems }): Property => {
      if (name === "timeouts") return { name, key: name, settable: false };
      return {
        name,
        key: pulumiKey(name, maxItems !== 1),
        settable: true,
        inner: propertiesOf(block),
        lone: maxItems === 1,
      };
    }),
  ];
}

const defined = (entries: [string, unknown][]): JsonObject =>
  Object.fromEntries(entries.filter(([, value]) => value != null));

/** Terraform wants every attribute. No argument is ever unknown here, since holdfast computes them all. */
export function forTerraform(properties: Property[], value: JsonObject): JsonObject {
  const translate = ({ inner, settable }: Property, given: unknown) => {
    if (!inner) return given ?? null;
    return given == null && !settable
      ? null
      : ([given ?? []].flat() as JsonObject[]).map((item) => forTerraform(inner, item));
  };
  return Object.fromEntries(properties.map((property) => [property.name, translate(property, value[property.key])]));
}

export function forPulumi(properties: Property[], state: JsonObject): JsonObject {
  function translate(value: unknown, { inner, lone }: Partial<Property> = {}): unknown {
    if (value instanceof ExtData) return UNKNOWN;
    if (!Array.isArray(value)) return isObject(value) ? mapValues(value, (item) => translate(item)) : value;
    const items = value.map((item: unknown) =>
      inner && !(item instanceof ExtData) ? forPulumi(inner, (item ?? {}) as JsonObject) : translate(item),
    );
    return lone ? items[0] : items;
  }
  return defined(properties.map((property) => [property.key, translate(state[property.name], property)]));
}

/** Rebuilds a value of Pulumi's from the leaves up. What `edit` gives nothing for is dropped. */
function edited(
  properties: Property[],
  value: JsonObject,
  edit: (property: Property, value: unknown) => unknown,
): JsonObject {
  const descend = (inner: Property[] | undefined, item: unknown): unknown =>
    !inner
      ? item
      : Array.isArray(item)
        ? item.map((each) => descend(inner, each))
        : isObject(item)
          ? edited(inner, item, edit)
          : item;
  return defined(
    properties.map((each) => [
      each.key,
      value[each.key] == null ? undefined : edit(each, descend(each.inner, value[each.key])),
    ]),
  );
}

const isBlank = (value: unknown) =>
  typeof value === "object" && value !== null ? Object.keys(value).length === 0 : !value;

export const withSecretsMarked = (properties: Property[], value: JsonObject) =>
  edited(properties, value, ({ sensitive }, item) => (sensitive ? { ...SECRET, value: item } : item));

export const inputsOfImport = (properties: Property[], outputs: JsonObject) =>
  edited(properties, outputs, ({ settable }, item) => (settable && !isBlank(item) ? item : undefined));

/** The arguments that were given, with the values that they have now. */
export function inputsOfRefresh(given: unknown, live: unknown): unknown {
  if (!isObject(given) || !isObject(live)) return live;
  return omitBy(
    mapValues(given, (item, key) => inputsOfRefresh(item, live[key])),
    (item) => item === undefined,
  );
}

export function unknownArguments(properties: Property[], value: JsonObject, prefix = ""): string[] {
  return Object.entries(value).flatMap(([key, item]) => {
    const { settable, inner } = properties.find((each) => each.key === key) ?? {};
    if (!settable) return prefix + key;
    return inner
      ? ([item].flat() as JsonObject[]).flatMap((each) => unknownArguments(inner, each, `${prefix}${key}.`))
      : [];
  });
}

/** What Terraform's core proposes: the configuration, and the prior value of whatever is computed and unset. */
export function proposal(properties: Property[], config: JsonObject, prior: unknown): JsonObject {
  const propose = ({ name, inner, computed }: Property) => {
    const [wanted, before] = [config[name], get(prior, [name]) as unknown];
    if (inner && Array.isArray(wanted))
      return wanted.map((item: JsonObject, index) => proposal(inner, item, get(before, [index])));
    return wanted ?? (computed ? (before ?? null) : null);
  };
  return Object.fromEntries(properties.map((property) => [property.name, propose(property)]));
}

/** The top-level arguments in which a plan differs from the state. An output that is yet to be known is no difference. */
export function changedKeys(before: JsonObject, after: JsonObject, given: JsonObject): string[] {
  function differs(from: unknown, to: unknown, set: unknown): boolean {
    if (to === UNKNOWN) return set !== undefined;
    if (typeof from !== "object" || typeof to !== "object" || !from || !to)
      return from !== to && !(isBlank(from) && isBlank(to));
    return Object.keys({ ...from, ...to }).some((key) => differs(get(from, [key]), get(to, [key]), get(set, [key])));
  }
  return Object.keys({ ...before, ...after }).filter((key) => differs(before[key], after[key], given[key]));
}
