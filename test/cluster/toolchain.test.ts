import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { EngineEvent } from "@pulumi/pulumi/automation/index.js";
import { execa } from "execa";
import { describe, expect, onTestFinished, test } from "vitest";

const SLOWLY = { timeout: 60_000, interval: 100 };

const PREAMBLE = `
import { createRequire } from "node:module";
const require = createRequire(import.meta.url);
const pulumi = require("@pulumi/pulumi");
const { Command } = require("@pulumi/command").local;
`;

/** A Pulumi project outside the checkout, with a backend of its own. */
async function project() {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "holdfast-toolchain-")));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  const file = (name: string) => join(folder, name);
  await mkdir(file("state"));
  await symlink(join(import.meta.dirname, "../../node_modules"), file("node_modules"));
  await writeFile(file("package.json"), '{"type": "module"}');
  const runtime = { name: "nodejs", options: { typescript: false } };
  await writeFile(file("Pulumi.yaml"), JSON.stringify({ name: "toolchain", runtime, main: "program/index.ts" }));
  await mkdir(file("program"));

  const env = { PULUMI_BACKEND_URL: `file://${file("state")}`, PULUMI_DEBUG_COMMANDS: "true", FROM_CLI: "inherited" };
  const pulumi = (...args: string[]) =>
    execa("pulumi", [...args, "--non-interactive", "--stack", "test"], { cwd: folder, env, all: true, reject: false });
  expect(await pulumi("stack", "init")).toMatchObject({ exitCode: 0 });

  const read = (name: string) => readFile(file(name), "utf8");
  const write = (program: string) => writeFile(file("program/index.ts"), PREAMBLE + program);
  const start = () => pulumi("up", "--yes", "--skip-preview", "--event-log", file("events"));
  return {
    file,
    read,
    write,
    start,
    pulumi,
    async up(program: string) {
      await write(program);
      const { exitCode, all } = await start();
      const lines = (await read("events")).trim().split("\n");
      const events = lines.map((line) => JSON.parse(line) as EngineEvent);
      return { exitCode, all, diagnostics: events.flatMap((event) => event.diagnosticEvent ?? []) };
    },
  };
}

async function isAlive(pid: string): Promise<boolean> {
  return /^State:\s+[^Z\s]/m.test(await readFile(`/proc/${pid}/status`, "utf8").catch(() => ""));
}

test("a ConfigMap is created, repaired and deleted through the engine and the Kubernetes provider", async () => {
  const { up, pulumi } = await project();
  const name = `toolchain-${randomUUID()}`;
  const live = async () =>
    (await execa`kubectl get configmap ${name} --ignore-not-found -o jsonpath={.data.greeting}`).stdout;

  const created = await up(`
    const { ConfigMap } = require("@pulumi/kubernetes").core.v1;
    const greeting: string = "hello";
    new ConfigMap("map", { metadata: { name: "${name}" }, data: { greeting } });
    new Command("idle", {});`);
  expect(created.exitCode, created.all).toBe(0);
  expect(created.all).not.toContain("warning");
  expect(await live()).toBe("hello");
  expect(await pulumi("preview", "--refresh", "--expect-no-changes")).toMatchObject({ exitCode: 0 });

  await execa`kubectl delete configmap ${name}`;
  expect(await pulumi("up", "--refresh", "--yes", "--skip-preview")).toMatchObject({ exitCode: 0 });
  expect(await live()).toBe("hello");

  expect(await pulumi("destroy", "--yes", "--skip-preview")).toMatchObject({ exitCode: 0 });
  expect(await live()).toBe("");
});

describe("the language host", () => {
  test("answers the engine's connection test without making it wait for its 10 s limit", async () => {
    const { pulumi, write } = await project();
    await write("");
    const { stderr } = await pulumi("preview", "--verbose=7", "--logtostderr");
    const nanoseconds = /Waiting for language runtime metadata","duration":(\d+)/.exec(stderr)?.[1];
    expect(Number(nanoseconds) / 1e9).toBeLessThan(8);
  });

  test("passes on configuration, what the program prints, and how it fails", async () => {
    const { up, pulumi } = await project();
    await pulumi("config", "set", "colour", "teal");
    // From a timer: Node 24.16 takes most of a minute to colour a stack that holds the SDK's source-mapped frames.
    const thrown = await up(`
      console.log("out:", new pulumi.Config().require("colour"));
      console.error("err: printed");
      setTimeout(() => { throw new Error("the program broke"); });`);
    expect(thrown.exitCode).not.toBe(0);
    expect(thrown.all).toMatch(/out: teal/);
    expect(thrown.all).toMatch(/err: printed/);
    expect(thrown.all).toMatch(/the program broke/);
    expect(thrown.all).not.toMatch(/non-zero exit code/);

    expect((await up(`process.exit(7);`)).all).toMatch(/Program exited with non-zero exit code: 7/);
  });
});

describe("the command provider", () => {
  test("runs the right script at each point of a Command's life", async () => {
    const { up, pulumi, read, write, file } = await project();
    const program = (version: string) => `
      const note = (word) => 'echo "' + word + ' $(cat) [$PULUMI_COMMAND_STDOUT]" >>$JOURNAL; echo ${version}';
      const constant = (word) => 'echo "' + word + ' $(cat)" >>$JOURNAL';
      const declare = (name, args, options) =>
        new Command(name, { stdin: "${version}", environment: { JOURNAL: name + ".txt" }, ...args }, options);
      declare("fallback", { create: note("create") });
      declare("update", { create: note("create"), update: note("update"), addPreviousOutputInEnv: false });
      declare("farewell", { delete: constant("delete") });
      declare("trigger", { create: constant("create"), update: constant("update"), triggers: ["${version}"] });
      declare("ignored", { create: constant("create"), delete: constant("delete") }, { ignoreChanges: ["stdin"] });
      declare("frozen", { create: note("create") }, { ignoreChanges: ["*"] });
      declare("where", { create: 'echo "$FROM_CLI $(pwd)" >$JOURNAL' });`;

    await write(program("one"));
    expect(await pulumi("preview")).toMatchObject({ exitCode: 0 });
    expect(existsSync(file("program/fallback.txt"))).toBe(false);

    expect(await up(program("one"))).toMatchObject({ exitCode: 0 });
    expect(existsSync(file("program/farewell.txt"))).toBe(false);
    expect(await up(program("two"))).toMatchObject({ exitCode: 0 });
    expect(await pulumi("preview", "--refresh", "--expect-no-changes")).toMatchObject({ exitCode: 0 });
    expect(await pulumi("destroy", "--yes", "--skip-preview")).toMatchObject({ exitCode: 0 });

    const journal = async (name: string) => (await read(`program/${name}.txt`)).trim().split("\n");
    expect(await journal("fallback")).toEqual(["create one []", "create two [one]"]);
    expect(await journal("update")).toEqual(["create one []", "update two []"]);
    expect(await journal("farewell")).toEqual(["delete two"]);
    expect(await journal("trigger")).toEqual(["create one", "create two"]);
    expect(await journal("ignored")).toEqual(["create one", "delete one"]);
    expect(await journal("frozen")).toEqual(["create one []"]);
    expect(await journal("where")).toEqual([`inherited ${file("program")}`]);
  });

  test("keeps secret inputs secret in state, and gives them to scripts in clear", async () => {
    const { up, pulumi, read } = await project();
    const program = (secret: string) => `
      new Command("secretive", {
        create: "true",
        delete: 'echo "$(cat) $TOKEN" >seen',
        stdin: pulumi.secret("${secret}-input"),
        environment: { TOKEN: pulumi.secret("${secret}-token") },
      });`;
    for (const secret of ["hush-one", "hush-two"]) {
      expect(await up(program(secret))).toMatchObject({ exitCode: 0 });
      expect((await pulumi("stack", "export")).stdout + (await read("events"))).not.toContain("hush");
    }
    await pulumi("refresh", "--yes", "--skip-preview");
    expect((await pulumi("stack", "export")).stdout).toMatch(/^(?!.*hush).*ciphertext/s);
    await pulumi("destroy", "--yes", "--skip-preview");
    expect(await read("program/seen")).toBe("hush-two-input hush-two-token\n");
  });

  test("streams lines as `logging` says, and shows all output on a failure", async () => {
    const { up } = await project();
    const { exitCode, diagnostics } = await up(`
      const create = "echo out; sleep 0.2; echo err >&2";
      const dependsOn = [undefined, "stdout", "stderr"].map((logging) => new Command(logging ?? "default", { create, logging }));
      new Command("none", { create: create + "; exit 3", logging: "none" }, { dependsOn });`);
    const messages = (name: string, ephemeral: boolean) =>
      diagnostics
        .filter((event) => event.urn?.endsWith(`::${name}`) && (event.ephemeral ?? false) === ephemeral)
        .map(({ message }) => message.replaceAll(/<\{%.*?%\}>/g, "").trim());

    expect(exitCode).not.toBe(0);
    expect(messages("default", true)).toEqual(["out", "err"]);
    expect(messages("stdout", true)).toEqual(["out"]);
    expect(messages("stderr", true)).toEqual(["err"]);
    expect(messages("none", true)).toEqual([]);
    expect(messages("none", false)).toEqual([
      'exit status 3: running "echo out; sleep 0.2; echo err >&2; exit 3":\nout\nerr',
    ]);
  });

  test.for(["SIGINT", "SIGKILL"] as const)("nothing outlives a CLI that gets %s", async (signal) => {
    const { start, write, read } = await project();
    await write(`
      const create = "echo $$ $PPID $PROGRAM >pids.new; mv pids.new pids; exec sleep 600";
      new Command("slow", { create, environment: { PROGRAM: process.pid + " " + process.ppid } });`);
    const running = start();
    await expect.poll(() => read("program/pids"), SLOWLY).toMatch(/^(\d+\s){4}$/);
    const pids = (await read("program/pids")).trim().split(" ");
    expect(await Promise.all(pids.map(isAlive))).toEqual([true, true, true, true]);

    running.kill(signal);
    expect((await running).failed).toBe(true);
    await expect.poll(() => Promise.all(pids.map(isAlive)), SLOWLY).toEqual([false, false, false, false]);
  });
});
