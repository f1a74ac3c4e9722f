/** Makes what the package ships beside `dist/`: its types, and the JSON Schemas for editors. */
import { mkdir, rm, writeFile } from "node:fs/promises";
import { manifestJsonSchema, settingsJsonSchema } from "../components/environment/json-schema.ts";
import * as library from "../components/index.ts";
import { writeDeclarations } from "./declarations.ts";

/** Pulumi falls back on TypeScript 3.8, which cannot read the real types. Arguments are still checked at run time. */
const LOOSE_TYPES = [
  'import { ComponentResource, ComponentResourceOptions, Output } from "@pulumi/pulumi";',
  "declare class Component extends ComponentResource {",
  "  constructor(name: string, args?: { metadata?: unknown; spec?: unknown }, opts?: ComponentResourceOptions);",
  "  readonly metadata: Output<{ name: string; namespace?: string }>;",
  "  readonly [output: string]: any;",
  "}",
  "export class Environment extends ComponentResource {",
  "  constructor(name: string, opts?: ComponentResourceOptions);",
  "  readonly outputs: Promise<Record<string, Record<string, Output<unknown>>>>;",
  "}",
  `export const providerSettings: ${JSON.stringify(library.providerSettings)};`,
  ...Object.keys(library)
    .filter((name) => name !== "Environment" && name !== "providerSettings")
    .map(
      (name) =>
        `export class ${name} extends Component {}\nexport type ${name}Args = { metadata?: unknown; spec?: unknown };`,
    ),
];

await rm("types", { recursive: true, force: true });
writeDeclarations("tsconfig.types.json");
await writeFile("types/loose.d.ts", LOOSE_TYPES.join("\n"));
await mkdir("schemas", { recursive: true });
await writeFile("schemas/manifest.json", JSON.stringify(manifestJsonSchema()));
await writeFile("schemas/settings.json", JSON.stringify(settingsJsonSchema()));
