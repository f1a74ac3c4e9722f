/** Every kind, in files as people and their tools save them, and in editors through the JSON Schemas. */
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse, parseAllDocuments, stringify } from "yaml";
import { isRefusal } from "../../components/core/findings.ts";
import type { KubeObject } from "../../components/core/objects.ts";
import { checkManifests } from "../../components/environment/check.ts";
import { manifestJsonSchema, settingsJsonSchema } from "../../components/environment/json-schema.ts";
import { WRAPPERS } from "../../components/environment/placement/wrappers.ts";
import { readSettings } from "../../components/environment/settings.ts";
import { KINDS } from "../../components/kinds/index.ts";
import { formatProblem } from "../../components/manifests/problems.ts";
import { folderWith } from "../support/folder.ts";

const CHECKOUT = join(import.meta.dirname, "../..");
const textsOf = (pattern: string) =>
  globSync(join(CHECKOUT, pattern))
    .toSorted()
    .map((file) => readFileSync(file, "utf8"));
const documentsOf = (text: string) => parseAllDocuments(text).map((document) => document.toJS() as KubeObject);

const EVERY_KIND = [...textsOf("stacks/prod/*.yaml"), ...textsOf("test/unit/fixtures/other-kinds.yaml")].join("---\n");
const MANIFESTS = documentsOf(EVERY_KIND);
const SETTINGS = textsOf("stacks/Pulumi.prod.yaml")[0]!;

const AS_SAVED: Record<string, (text: string) => string> = {
  CRLF: (text) => text.replaceAll("\n", "\r\n"),
  "a byte order mark": (text) => `\uFEFF${text}`,
  "a byte order mark, CRLF and a first ---": (text) => `\uFEFF---\n${text}`.replaceAll("\n", "\r\n"),
  "empty documents and comments": (text) => `${text.replaceAll("---\n", "---\n# Nothing.\n---\n---\n")}---\n# The end.`,
  "document end markers": (text) => `${text.replaceAll("---\n", "...\n---\n")}...\n`,
  "no last line break": (text) => text.trimEnd(),
  "four spaces": (text) =>
    documentsOf(text)
      .map((each) => stringify(each, { indent: 4, version: "1.1" }))
      .join("---\n"),
  "JSON with tabs": (text) =>
    documentsOf(text)
      .map((each) => JSON.stringify(each, undefined, "\t"))
      .join("\n---\n"),
};

async function meaningOf(files: Record<string, string>) {
  const { manifests, problems } = await checkManifests([await folderWith(files)]);
  return {
    refusals: problems.filter(isRefusal).map(formatProblem),
    manifests: manifests.map(({ manifest, rendered }) => [manifest, rendered]),
  };
}

test("the sample has every kind, and is valid", async () => {
  const typeOf = ({ apiVersion, kind }: { apiVersion: string; kind: string }) => `${apiVersion} ${kind}`;
  expect(MANIFESTS.map(typeOf)).toEqual(expect.arrayContaining([...KINDS, ...WRAPPERS].map(typeOf)));
  expect((await meaningOf({ "all.yaml": EVERY_KIND })).refusals).toEqual([]);
});

test.each(Object.entries(AS_SAVED))("manifests and settings with %s mean the same", async (_name, save) => {
  const leftovers = Object.fromEntries(
    ["all.yml~", "all.yml.bak", "all.yml.orig", ".all.yml.swp", "#all.yml#"].map((name) => [name, EVERY_KIND]),
  );
  expect(await meaningOf({ "all.yml": save(EVERY_KIND), "notes.yaml": "# Only a comment.\n", ...leftovers })).toEqual(
    await meaningOf({ "all.yaml": EVERY_KIND }),
  );
  const folder = await folderWith({ clean: SETTINGS, saved: save(SETTINGS) });
  expect(await readSettings(join(folder, "saved"))).toEqual(await readSettings(join(folder, "clean")));
});

test("a spec that comes through a merge key means the same", async () => {
  const merged = MANIFESTS.map(
    ({ spec, ...rest }) => `${stringify(rest)}${spec ? `spec:\n  <<: &all ${JSON.stringify(spec)}\n` : ""}`,
  );
  expect(await meaningOf({ "all.yaml": merged.join("---\n") })).toEqual(await meaningOf({ "all.yaml": EVERY_KIND }));
});

test.each(["on", "0644", "0.5"])("an unquoted %s where text is needed is named, in every kind", async (value) => {
  const labelled = MANIFESTS.map((each) =>
    stringify({ ...each, metadata: { ...each.metadata, labels: { a: "VALUE" } } }).replace("VALUE", value),
  );
  const { refusals } = await meaningOf({ "all.yaml": labelled.join("---\n") });
  expect(refusals).toEqual(
    MANIFESTS.map(() => expect.stringMatching(/all\.yaml:\d+:\d+: .*metadata\.labels\.a.*quot/is)),
  );
});

describe("the JSON Schemas", () => {
  const ajv = new Ajv({
    strict: false,
    validateFormats: false,
    allErrors: true,
    inlineRefs: false,
    code: { optimize: false },
  });

  test("accept every kind and what kubectl prints, and find a misspelt field in each kind", () => {
    const isValid = ajv.compile(manifestJsonSchema());
    const printed = textsOf("test/unit/fixtures/kubectl-get.yaml").flatMap(documentsOf);
    for (const each of [...MANIFESTS, ...printed, ...textsOf("stacks/{dev,staging}/*.yaml").flatMap(documentsOf)]) {
      expect(isValid(each), `${each.kind}: ${ajv.errorsText(isValid.errors)}`).toBe(true);
    }
    for (const each of MANIFESTS.filter(({ spec }) => spec)) {
      expect(isValid({ ...each, spec: { ...(each.spec as object), replcas: 1 } }), each.kind).toBe(false);
    }
  });

  test("accept the examples' settings, and find a wrong policy", () => {
    const isValid = ajv.compile(settingsJsonSchema());
    for (const text of textsOf("stacks/Pulumi.*.yaml"))
      expect(isValid(parse(text)), ajv.errorsText(isValid.errors)).toBe(true);
    expect(isValid(parse(SETTINGS.replace("apply: safe", "apply: always")))).toBe(false);
  });
});
