/** JSON Schemas for editors. They know fields, types and choices; every other rule is `validate`'s alone. */
import { z } from "zod";
import { KINDS } from "../kinds/index.ts";
import { WRAPPERS } from "./placement/wrappers.ts";
import { stackFileSchema } from "./settings.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** What the reader takes off a manifest before its schema sees it. */
const FROM_SERVER = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "managedFields",
  "finalizers",
  "ownerReferences",
];

function convert(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, {
    target: "draft-7",
    io: "input",
    unrepresentable: "any",
    reused: "ref",
    override({ zodSchema, jsonSchema }) {
      if (zodSchema._zod.def.type !== "object" || !jsonSchema.required) return;
      // The converter cannot see a default that lies behind a preprocessing step.
      const { shape } = (zodSchema as z.core.$ZodObject)._zod.def;
      jsonSchema.required = Object.keys(shape).filter((key) => !z.safeParse(shape[key]!, undefined).success);
    },
  });
}

/** Any other kind need only say what it is. */
export function manifestJsonSchema(): JsonSchema {
  const formats = [...KINDS, ...WRAPPERS];
  const { $schema, definitions, properties } = convert(z.object({ ...formats.map(({ schema }) => schema) }));
  return {
    $schema,
    title: "A holdfast manifest",
    type: ["object", "null"] as never,
    required: ["apiVersion", "kind"],
    properties: { kind: { anyOf: [{ enum: [...new Set(formats.map(({ kind }) => kind))] }, { type: "string" }] } },
    allOf: formats.map(({ apiVersion, otherVersions = [], kind }, index) => ({
      if: {
        type: "object",
        required: ["apiVersion", "kind"],
        properties: {
          apiVersion: { enum: [apiVersion, ...otherVersions] },
          kind: { const: kind },
          metadata: { not: { anyOf: FROM_SERVER.map((field) => ({ required: [field] })) } },
        },
      },
      // oxlint-disable-next-line unicorn/no-thenable -- JSON Schema's own keyword.
      then: properties![index] as JsonSchema,
    })),
    definitions,
  };
}

export function settingsJsonSchema(): JsonSchema {
  return { ...convert(stackFileSchema), title: "The settings of a holdfast environment" };
}
