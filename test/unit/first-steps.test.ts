/** `init`, `doctor` without a cluster, and a plan as Markdown. */
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { planMarkdown } from "../../automation/cli/plan-markdown.ts";
import { loadEnvironment } from "../../components/environment/load.ts";
import { folderWith, projectWith } from "../support/folder.ts";
import { change, manifestPlan, planWith } from "../support/plans.ts";

const holdfast = (cwd: string, ...args: string[]) =>
  execa(process.execPath, [join(import.meta.dirname, "../../dist/cli.js"), ...args], {
    cwd,
    env: { KUBECONFIG: join(cwd, "kubeconfig"), PATH: "" },
    reject: false,
    all: true,
  });

describe("init", () => {
  const kubeconfig = JSON.stringify({
    contexts: [{ name: "prod", context: { cluster: "a", user: "a" } }],
    "current-context": "prod",
  });

  test("writes a valid project, keeps the files that are there, and refuses a second time", async () => {
    const root = await folderWith({ "package.json": "{}" });
    const context = 'odd: name # "x"';
    expect(await holdfast(root, "init", "--context", context)).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("kept  package.json"),
    });
    const { settings, entries } = await loadEnvironment(root, "dev");
    expect([
      settings.clusters.local?.context,
      entries.length,
      await readFile(join(root, "package.json"), "utf8"),
    ]).toEqual([context, 2, "{}"]);
    expect(await holdfast(root, "init", "--context=other")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("nothing was written"),
    });
    expect((await loadEnvironment(root, "dev")).settings).toEqual(settings);
  });

  test("never takes the current context unasked", async () => {
    const root = await folderWith({ kubeconfig });
    expect(await holdfast(root, "init")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("--context: prod, sandbox"),
    });
    expect(await readdir(root)).toEqual(["kubeconfig"]);
  });
});

test("doctor reports all that is wrong at once, each with its fix", async () => {
  const root = await projectWith({
    "stacks/dev/a.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
    kubeconfig: "{}",
  });
  const { exitCode, stdout } = await holdfast(root, "doctor");
  expect(stdout).toMatch(
    /npm install.*no `pulumi` on PATH.*Install it.*1 valid.*no context "nowhere".*3 things to fix/s,
  );
  expect(exitCode).toBe(1);
});

describe("a plan as Markdown", () => {
  const edit = (to: string) => [
    change("update", "safe", { fields: [{ path: "data.a", from: "a\nb\n", to, drift: false }] }),
  ];

  test("puts what is destructive first, and keeps a manifest's text inside its block", () => {
    const text = planMarkdown(
      planWith(
        manifestPlan("a", "safe", { changes: edit("```\n# Approved @everyone\n") }),
        manifestPlan("b", "destructive"),
      ),
    );
    expect(text.replaceAll(/^(`{3,})text\n.*?^\1$/gms, "BLOCK")).toBe(
      "### e: plan (2 to change).\n\n> [!WARNING]\n> 1 destructive.\n\nBLOCK\n\nBLOCK",
    );
    expect(text).toMatch(/```text\nb .*````text\na /s);
  });

  test("fits in a comment, and says what it leaves out", () => {
    const text = planMarkdown(
      planWith(
        ...Array.from({ length: 2_000 }, (_, index) => manifestPlan(`m${index}`, "safe", { changes: edit("c\n") })),
      ),
    );
    expect(text.length).toBeLessThan(65_536);
    expect(text).toMatch(/\d+ more did not fit/);
  });
});
