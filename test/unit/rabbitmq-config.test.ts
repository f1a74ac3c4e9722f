import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { holdsSecrets, restartDigest } from "../../components/kinds/rabbitmq/render/config.ts";
import { configuredUser } from "../../components/kinds/rabbitmq/render/index.ts";
import { parseIni, writeIni } from "../../components/kinds/rabbitmq/render/ini.ts";
import type { RabbitmqSpecInput } from "../../components/kinds/rabbitmq/schema/index.ts";
import { configOf, manifestOf, render } from "./rabbitmq-fixtures.ts";

const withConfig = (additionalConfig: string) => ({ rabbitmq: { additionalConfig } });
const iniText = fc.string({ unit: fc.constantFrom(..."ab.=: \n\n#;\"'\\[`\r"), maxLength: 40 });

describe("INI", () => {
  test.for([
    ["a=1\n\nlong.key: 2\r\n", "a        = 1\nlong.key = 2\n"],
    ["a = 1\nb = 2\na = 3", "a = 3\nb = 2\n"],
    ["#one\n;  two\na = 1 #three\n# lost", "# one\n; two\n# three\na = 1\n"],
    ["a = x:y=z", "a = x:y=z\n"],
    ["dn = ou=People,\\\n  dc=example", "dn = ou=People,dc=example\n"],
    ['a = "x" "y"', 'a = "x" "y"\n'],
    ["a =", "a = \n"],
    ["", ""],
  ])("%j is rewritten as %j", ([text = "", rewritten]) => {
    const { entries, problems } = parseIni(text);
    expect(problems).toEqual([]);
    expect(writeIni(entries)).toBe(rewritten);
  });

  test.for([
    ["just words", "no-separator"],
    ["= 1", "bad-key"],
    ["two words = 1", "bad-key"],
    ["[default]", "section"],
    ["aliases.api://admin = x", "colon-in-key"],
    ["a = x#y", "truncated"],
    ["a = x;y", "truncated"],
    ["a = #x", "truncated"],
    ["a = 'x #y'", "truncated"],
    ["a = `x`", "raw-quotes"],
    ["a = x\\", "bad-continuation"],
    ["a = x\\\nb = y", "bad-continuation"],
    ["a = 'x'", "unquoted"],
  ])("%j has the fault %s", ([text, fault]) => {
    expect(parseIni(`ok = 1\n${text}`).problems).toMatchObject([{ fault, line: 2 }]);
  });

  test("a value is either reported or reaches the file unchanged, but for a comment after it", () => {
    const value = fc.string({ unit: fc.constantFrom(..."ab =:#;\"'\\`"), maxLength: 12 }).map((text) => text.trim());
    const property = fc.property(value, (text) => {
      const { entries, problems } = parseIni(`key = ${text}`);
      fc.pre(problems.length === 0);
      expect(writeIni(entries).split("\n").at(-2)).toBe(`key = ${text.replace(/(^|\s+)[#;].*/, "")}`);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe("the config files", () => {
  test.for([
    ["1Gi", "858993460"],
    ["10Gi", "8589934592"],
    ["16Gi", "15032385536"],
  ])("a memory limit of %s leaves the broker %s bytes", ([memory = "", bytes]) => {
    const cluster = render({ resources: { limits: { memory } } });
    expect(configOf(cluster)).toEqual([`total_memory_available_override_value = ${bytes}`]);
  });

  test("with nothing to say, the user's file is there and empty", () => {
    expect(render({ resources: {} }).serverConf.data["userDefinedConfiguration.conf"]).toBe("");
  });

  test("additionalConfig wins in place", () => {
    const cluster = render(withConfig("a = 1\ntotal_memory_available_override_value = 5"));
    expect(configOf(cluster)).toEqual(["total_memory_available_override_value = 5", "a = 1"]);
  });

  test("choosing any mechanism drops the default ones", () => {
    const defaults = (config: string) => configOf(render(withConfig(config)), "operatorDefaults.conf");
    expect(defaults("# auth_mechanisms.1 = EXTERNAL")).toContain("auth_mechanisms.2 = AMQPLAIN");
    expect(defaults("auth_mechanisms.1 = EXTERNAL").at(-1)).toBe("cluster_name = r");
  });

  test("the configured user is the last non-empty one", () => {
    const manifest = manifestOf(withConfig("default_user = a\ndefault_user = b\ndefault_pass ="));
    expect(configuredUser(manifest)).toStrictEqual({ username: "b" });
  });
});

describe("restartDigest", () => {
  const digestOf = (spec: RabbitmqSpecInput) => restartDigest(render(spec).serverConf.data);
  const base = withConfig("a = 1\nb = 2");

  test.for<RabbitmqSpecInput>([
    { ...base, replicas: 5 },
    withConfig("# why\nb=2\na = 1 # because"),
    withConfig("a = 1\nb = 2\ndefault_user = u\ndefault_pass = p"),
  ])("ignores the change to %j", (spec) => {
    expect(digestOf(spec)).toBe(digestOf(base));
  });

  test.for<RabbitmqSpecInput>([
    withConfig("a = 1\nb = 3"),
    withConfig("a = 1"),
    { ...base, resources: {} },
    { ...base, tls: { secretName: "tls" } },
    { rabbitmq: { ...base.rabbitmq, advancedConfig: "[]." } },
  ])("notices the change to %j", (spec) => {
    expect(digestOf(spec)).not.toBe(digestOf(base));
  });

  test("stays the same from release to release, or every cluster would restart", () => {
    expect(digestOf({})).toBe("0670135c6e69f6f5");
  });

  test("tells hand edits apart even where they do not parse", () => {
    const edits = ["", "nonsense", "other nonsense", "a = x;y", "a = x;z", "a = x", "a = 'x'"];
    const digests = edits.map((text) => restartDigest({ "operatorDefaults.conf": text }));
    expect(new Set(digests).size).toBe(edits.length);
  });

  test("takes any text", () => {
    const property = fc.property(iniText, (text) => {
      expect(restartDigest({ "userDefinedConfiguration.conf": text })).toMatch(/^[0-9a-f]{16}$/);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe("holdsSecrets", () => {
  test.for([
    "default_pass = x",
    "auth_ldap.dn_lookup_bind.password = x",
    "management.oauth_client_secret = x",
    "cluster_formation.consul.acl_token = x",
    '[{rabbit, [{default_pass, <<"x">>}]}].',
    'RABBITMQ_ERLANG_COOKIE="x"',
    "definitions.https.url = https://me:x@example.com/all.json",
    '[{rabbitmq_auth_backend_ldap, [{other_bind, {"cn=admin", "x"}}]}].',
  ])("sees one in %s", (text) => {
    expect(holdsSecrets(text)).toBe(true);
  });

  test("sees none in holdfast's own settings, or in a plain URI", () => {
    const spec = { ...withConfig("url = https://example.com:8443/a@b"), tls: { secretName: "a", caSecretName: "b" } };
    expect(Object.values(render(spec, { name: "token-service" }).serverConf.data).filter(holdsSecrets)).toEqual([]);
  });
});
