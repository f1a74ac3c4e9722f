/** Makes what the package ships beside `dist/`: its types, and the JSON Schemas for editors. */
import { mkdir, rm, writeFile } from "node:fs/promises";
import { execa } from "execa";
import { manifestJsonSchema, settingsJsonSchema } from "../components/environment/json-schema.ts";

await rm("types", { recursive: true, force: true });
await execa("tsc", ["--project", "tsconfig.types.json"], { stdout: process.stderr, stderr: "inherit" });
await mkdir("schemas", { recursive: true });
await writeFile("schemas/manifest.json", JSON.stringify(manifestJsonSchema()));
await writeFile("schemas/settings.json", JSON.stringify(settingsJsonSchema()));
