/** The command line, as far as it goes without a cluster. */
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { checkManifests } from "../../components/environment/check.ts";
import { loadEnvironment } from "../../components/environment/load.ts";
import { projectWith as bareProjectWith, SETTINGS } from "../support/folder.ts";

const CHECKOUT = join(import.meta.dirname, "../..");
const holdfast = (...args: string[]) =>
  execa(join(CHECKOUT, "bin/holdfast"), args, { cwd: CHECKOUT, reject: false, all: true });

const cluster = (more = "") => `apiVersion: rabbitmq.com/v1beta1\nkind: RabbitmqCluster\nmetadata:\n  name: r\n${more}`;

const projectWith = (files: Record<string, string>) => bareProjectWith({ "stacks/dev/r.yaml": cluster(), ...files });

describe.concurrent("the command line", () => {
  test("finds the examples valid, each environment on its own", async () => {
    const { exitCode, stdout } = await holdfast("validate", ".", "--json");
    expect(JSON.parse(stdout)).toMatchObject({ result: "valid", problems: [] });
    expect(exitCode).toBe(0);
  });

  test("renders the children as YAML, with no credential", async () => {
    const { stdout } = await holdfast("render", "stacks/dev");
    const objects = parseAllDocuments(stdout).map(
      (document) => document.toJS() as { kind: string; stringData?: object },
    );
    expect(objects.map(({ kind }) => kind)).toContain("StatefulSet");
    expect(objects.find(({ kind }) => kind === "Secret")?.stringData).toEqual({ ".erlang.cookie": "<random>" });
  });

  test("names the nearest environment", async () => {
    expect(await holdfast("plan", "prdo")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('Did you mean "prod"?'),
    });
  });
});

test("an unreadable kubeconfig fails a pass without showing what is in it", async () => {
  const root = await projectWith({ kubeconfig: "users:\n- token: hunter2\n   bad: [" });
  const { exitCode, all, stdout } = await holdfast("-C", root, "up", "dev", "--json");
  expect(exitCode).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    result: "failed",
    error: expect.stringContaining("The kubeconfig cannot be read"),
  });
  expect(all).not.toContain("hunter2");
});

describe("an environment", () => {
  test("reports its settings' and its manifests' problems together, by file and line", async () => {
    const root = await projectWith({
      "stacks/Pulumi.dev.yaml": `${SETTINGS}  holdfast:polcy: {}\n  holdfast:secrets: {key: hunter2}\n`,
      "stacks/dev/r.yaml": cluster(
        "  annotations:\n    holdfast.dev/pasued: 'true'\n    holdfast.dev/delete-data: 'true'\n",
      ),
    });
    const message = await loadEnvironment(root, "dev").then(String, String);
    expect(message).toMatch(/Pulumi\.dev\.yaml:4:.*\n.*"holdfast:policy"/);
    expect(message).toMatch(/Pulumi\.dev\.yaml:5:.*not encrypted/);
    expect(message).toMatch(/r\.yaml:6:.*\n.*holdfast\.dev\/paused/);
    expect(message).toMatch(/r\.yaml:7:.*\n.*own name, "r"/);
    expect(message).not.toContain("hunter2");
  });

  test("puts each manifest after what it refers to, whatever the order of the files", async () => {
    const root = await projectWith({
      "stacks/dev/r.yaml": cluster("  namespace: shop\nspec:\n  tls: {secretName: tls}\n"),
      "stacks/dev/s.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: shop}}",
      "stacks/dev/t.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
    });
    const { entries } = await loadEnvironment(root, "dev");
    expect(entries.map(({ id, needs }) => [id, needs.length])).toEqual([
      ["local/Namespace/shop", 0],
      ["local/Secret/shop/tls", 1],
      ["local/RabbitmqCluster.rabbitmq.com/shop/r", 2],
    ]);
  });

  test("refuses an object that is also another manifest's child", async () => {
    const root = await projectWith({
      "stacks/dev/s.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: r-server-conf}}",
    });
    const { problems } = await checkManifests([join(root, "stacks/dev")]);
    expect(problems).toMatchObject([
      { severity: "refusal", message: expect.stringContaining("RabbitmqCluster default/r") },
    ]);
  });
});
