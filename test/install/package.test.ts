/** The package as users get it, in folders outside the checkout. It runs outside the sandbox's network, for the registry. */
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { PROVIDER_VERSION } from "../../components/runtime/provider.ts";
import { argumentsOf } from "../support/arguments.ts";
import { CHECKOUT } from "../support/project.ts";

/** Nothing of the checkout, or of the npm that runs these tests, may help. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(registry|cache|userconfig)$)/.test(name)),
  ),
  PATH: process.env
    .PATH!.split(delimiter)
    .filter((folder) => !folder.startsWith(CHECKOUT))
    .join(delimiter),
};

/** Not the version that holdfast depends on. */
const OTHER_KUBERNETES = "4.34.2";

let parent: string;
let tarball: string;
let packed: string[];

async function inFolder(name: string) {
  const cwd = join(parent, name);
  await mkdir(cwd, { recursive: true });
  async function run(line: string, ...more: string[]): Promise<string> {
    const [program, ...args] = line.split(" ");
    const { exitCode, all, stdout } = await execa(program!, [...args, ...more], {
      cwd,
      env,
      extendEnv: false,
      reject: false,
      all: true,
      stdin: "ignore",
    });
    expect(exitCode, `${line}\n${all}`).toBe(0);
    return stdout;
  }
  return { cwd, run, write: (path: string, text: string) => writeFile(join(cwd, path), text) };
}

beforeAll(async () => {
  parent = await mkdtemp(join(tmpdir(), "holdfast-install-"));
  const { stdout } = await execa("npm", ["pack", "--json", `--pack-destination=${parent}`], { cwd: CHECKOUT });
  const [{ filename, files }] = JSON.parse(stdout) as [{ filename: string; files: { path: string }[] }];
  [tarball, packed] = [join(parent, filename), files.map(({ path }) => path)];
});
afterAll(() => rm(parent, { recursive: true }));

test("ships JavaScript, types, schemas and the licence, and no tests or sources", () => {
  expect(packed).toEqual(
    expect.arrayContaining([
      "LICENSE",
      "dist/index.js",
      "types/index.d.ts",
      "schemas/manifest.json",
      "deploy/Dockerfile",
    ]),
  );
  expect(packed.filter((path) => /^(test|bench|components|automation|sandbox)\/|snapshots/.test(path))).toEqual([]);
});

test.each([
  ["tarball", () => tarball],
  ["git", () => `git+${pathToFileURL(CHECKOUT)}`],
])("from the %s, install, init and up reach running brokers", async (name, source) => {
  const { run } = await inFolder(name);
  await run("npm install --no-audit --no-fund", source());
  await run("npx holdfast init");
  expect(await run("npx holdfast validate .")).toContain("2 manifests valid");
  expect(await run("npx holdfast doctor")).toContain("Ready.");
  try {
    expect(await run("npx holdfast up dev")).toContain("dev: done");
    expect(
      await run("kubectl get statefulset events-server --namespace dev --output jsonpath={.status.readyReplicas}"),
    ).toBe("3");
    expect(await run("npx holdfast plan dev --markdown")).toContain("### dev: nothing to do");
  } finally {
    await run("kubectl delete statefulsets --all --namespace dev --cascade=orphan");
    await run("kubectl delete pods --all --namespace dev --grace-period=1");
    await run("kubectl delete namespace dev --ignore-not-found");
  }
});

test("the installed package starts a sandbox of its own", async () => {
  const { run } = await inFolder("tarball");
  const sandbox = "env -u KUBECONFIG HOLDFAST_SANDBOX=installed npx holdfast sandbox";
  try {
    await run(`${sandbox} up`);
    expect(await run(`${sandbox} exec kubectl get nodes`)).toContain("Ready");
  } finally {
    await run(`${sandbox} down`);
  }
});

test("an editor shows every argument's default, and what a change of each field of `spec` does", () => {
  const all = argumentsOf(join(parent, "tarball/node_modules/holdfast/types/index.d.ts"));
  expect(all.find(({ path }) => path === "QueueArgs.spec.durable")?.comment).toContain("survives a restart");
  expect(all.filter(({ comment }) => !/Default|Required|Refused/.test(comment))).toEqual([]);
  const fields = all.filter(({ path }) => /^\w+\.spec\.\w+$/.test(path));
  expect(fields.filter(({ comment }) => !/chang|Refused/i.test(comment))).toEqual([]);
});

test("the examples pass `tsc --strict`, libraries included, and one runs, with another @pulumi/kubernetes", async () => {
  const { run, write, cwd } = await inFolder("own-kubernetes");
  await write("package.json", JSON.stringify({ type: "module" }));
  const others = `@pulumi/kubernetes@${OTHER_KUBERNETES} typescript@5 @types/node@24`;
  await run(`npm install --no-audit --no-fund --prefer-offline ${others}`, tarball);
  await cp(join(cwd, "node_modules/holdfast/examples"), cwd, { recursive: true });
  const programs = ["broker", "teamcity", "consumer"].map((name) => `${name}/index.ts`);
  await run("npx tsc --noEmit --strict --module nodenext --target es2022", ...programs);

  // The sandbox has one version of the plugin.
  const program = await readFile(join(cwd, "broker/index.ts"), "utf8");
  await write("broker/index.ts", program.replace("...providerSettings,\n}", `$&, { version: "${PROVIDER_VERSION}" }`));
  await run("pulumi --cwd broker stack select --create own");
  await run("pulumi --cwd broker config set context sandbox");
  expect(await run("pulumi --cwd broker preview --non-interactive")).toContain("events#StatefulSet");
});

describe("the README's program", () => {
  const options = { strict: true, target: "es2020", skipLibCheck: true };
  const commonJs = { ...options, module: "commonjs", moduleResolution: "node" };
  const SET_UPS = [
    ["CommonJS, with the ts-node and the TypeScript that Pulumi brings", "commonjs", commonJs, false],
    ["CommonJS, with Pulumi's ts-node and TypeScript 5, as `pulumi new` has it", "commonjs", commonJs, true],
    ["an ES module", "module", { ...options, module: "nodenext" }, true],
  ] as const;

  test.each(SET_UPS)("runs as %s", async (_title, type, compilerOptions, hasTypeScript) => {
    const { run, write, cwd } = await inFolder("tarball");
    if (hasTypeScript) await run("npm install --no-audit --no-fund --prefer-offline typescript@5 @types/node@24");
    await run("npm pkg set", `type=${type}`);
    await write("tsconfig.json", JSON.stringify({ compilerOptions, files: ["index.ts"] }));
    await write(
      "Pulumi.yaml",
      JSON.stringify({
        name: "own",
        runtime: { name: "nodejs", options: { typescript: type === "commonjs" } },
        main: "index.ts",
      }),
    );
    const program = /```ts\n(.*?)```/s.exec(await readFile(join(CHECKOUT, "README.md"), "utf8"))![1]!;
    await write("index.ts", `import { Queue } from "holdfast";\n${program}\nexport const kind = Queue.name;\n`);
    await run("pulumi stack select --create own");
    await run("pulumi config set kubernetes:context sandbox");
    expect(await run("pulumi preview --non-interactive")).toContain("StatefulSet");
    if (!hasTypeScript) return;

    await run("npx tsc --noEmit");
    await write("index.ts", program.replace("replicas: 3", 'replicas: "three"'));
    const { stdout } = await execa("npx", ["tsc", "--noEmit"], { cwd, env, extendEnv: false, reject: false });
    expect(stdout).toMatch(/index\.ts.*error TS2322/);
  });
});
