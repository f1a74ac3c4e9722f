import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { V1PersistentVolume, V1PersistentVolumeClaim } from "@kubernetes/client-node";
import { execa } from "execa";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { cached, cachePath } from "../../sandbox/cache.ts";
import { STORAGE_CLASSES, volumeTasks } from "../../sandbox/cluster/volumes.ts";
import { writeScript } from "../../sandbox/programs.ts";
import { livePid, stateOf } from "../../sandbox/state.ts";
import { type Machine, unsupportedReason } from "../../sandbox/support.ts";
import { officialPulumi } from "../../sandbox/toolchain/official.ts";
import { sdkVersion } from "../../sandbox/toolchain/providers.ts";
import { KUBERNETES_PROVIDER } from "../../sandbox/toolchain/source-builds.ts";

let folder: string;

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "holdfast-sandbox-"));
  vi.stubEnv("XDG_CACHE_HOME", join(folder, "cache"));
});

afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(folder, { recursive: true, force: true });
});

describe("support", () => {
  const capable: Machine = { platform: "linux", arch: "x64", uid: 0, cache: "/root/.cache", hasProgram: () => true };

  test("a Linux machine with root and the programs is supported", () => {
    expect(unsupportedReason(capable)).toBeUndefined();
  });

  test.for<[Partial<Machine>, string]>([
    [{ platform: "darwin", arch: "arm64" }, "this is darwin on arm64"],
    [{ uid: 1000 }, "needs root"],
    [{ hasProgram: (name) => name !== "micromamba" }, "PATH has no micromamba"],
    [{ cache: "/var/lib/jenkins/.cache" }, "XDG_CACHE_HOME"],
  ])("any other is told why, and what to run instead: %o", ([difference, why]) => {
    const reason = unsupportedReason({ ...capable, ...difference });
    expect(reason).toContain(why);
    expect(reason).toMatch(/npm start -- --context <name>$/);
  });
});

describe("state", () => {
  test("the name comes from the option, then HOLDFAST_SANDBOX, then the default", () => {
    vi.stubEnv("HOLDFAST_SANDBOX", "ambient");
    expect([stateOf({ name: "given" }).name, stateOf({}).name]).toEqual(["given", "ambient"]);
    vi.stubEnv("HOLDFAST_SANDBOX", undefined);
    expect(stateOf({}).name).toBe("default");
  });

  test.for(["", "..", "a/b", "Upper"])("%j is refused as a name", (name) => {
    expect(() => stateOf({ name })).toThrow("cannot name a sandbox");
  });

  test("a recorded id that now belongs to another program is not taken for the sandbox", async () => {
    const state = stateOf({ name: "stale" });
    await mkdir(state.folder, { recursive: true });
    await writeFile(state.pidFile, `${process.pid}\n`);
    expect(livePid(state)).toBeUndefined();
  });
});

describe("the cache", () => {
  const entry = (fill: (folder: string) => Promise<void>) =>
    cached({ key: "tool", activity: "Installing", fill: (paths) => fill(paths.folder) });
  const finish = (target: string) => writeFile(join(target, "whole"), "");

  test("callers at the same time get the same whole entry, and later ones fill nothing", async () => {
    const [first, second] = await Promise.all([entry(finish), entry(finish)]);
    expect(second).toBe(first);
    expect(await readdir(await entry(() => Promise.reject(new Error("filled again"))))).toEqual(["whole"]);
  });

  test("a failed install leaves no entry", async () => {
    await expect(entry(() => Promise.reject(new Error("no network")))).rejects.toThrow("no network");
    expect(existsSync(cachePath("tool"))).toBe(false);
  });

  test("a killed install leaves no entry and no lock, and the next one clears up after it", async () => {
    const script = `
      import { writeFileSync } from "node:fs";
      import { cached } from ${JSON.stringify(join(import.meta.dirname, "../../sandbox/cache.ts"))};
      await cached({ key: "tool", fill: ({ folder }) => (writeFileSync(folder + "/half", ""), process.kill(process.pid, 9)) });`;
    expect(await execa(process.execPath, ["--eval", script], { reject: false })).toMatchObject({ signal: "SIGKILL" });
    expect(existsSync(cachePath("tool"))).toBe(false);

    expect(await readdir(await entry(finish))).toEqual(["whole"]);
    expect(await readdir(cachePath("partial/tool"))).toEqual([]);
  });
});

describe("the choice of Pulumi", () => {
  async function choose({ version = "3.250.0", languageHost = true, online = true, bin = join(folder, "bin") }) {
    const calls = join(folder, "calls");
    const install = online ? `echo "$*" >>${calls}` : "exit 1";
    await writeScript(join(bin, "pulumi"), `if [ "$1" = version ]; then echo v${version}; else ${install}; fi`);
    if (languageHost) await writeScript(join(bin, "pulumi-language-nodejs"), "");
    vi.stubEnv("PATH", bin);
    vi.stubEnv("PULUMI_HOME", join(folder, "home"));
    const said: string[] = [];
    const chosen = await officialPulumi({ onProgress: (message) => said.push(message) });
    return { chosen, said: said.join("\n"), calls: await readFile(calls, "utf8").catch(() => "") };
  }

  test("the user's own comes first, and gets only the providers that it lacks", async () => {
    await writeScript(join(folder, "home/plugins/resource-command-v1.2.1/pulumi-resource-command"), "");
    const { chosen, calls } = await choose({});
    expect(chosen).toEqual({ bin: join(folder, "bin"), home: join(folder, "home") });
    expect(calls).toBe(`plugin install resource kubernetes ${sdkVersion("kubernetes")}\n`);
  });

  test.for([
    [{ version: "3.125.0" }, "it is version 3.125.0"],
    [{ languageHost: false }, "pulumi-language-nodejs is not beside it"],
    [{ online: false }, "could not download the kubernetes provider"],
  ] as const)("one that will not do is passed over, with the reason: %o", async ([flaw, reason]) => {
    expect(await choose(flaw)).toMatchObject({ chosen: undefined, said: expect.stringContaining(reason) });
  });

  test("one from the cache is not mistaken for the user's", async () => {
    expect(await choose({ bin: cachePath("toolchain/bin") })).toMatchObject({ chosen: undefined, said: "" });
  });

  test("the provider that is built is the one that the SDK asks for", () => {
    expect(KUBERNETES_PROVIDER.version).toBe(sdkVersion("kubernetes"));
  });
});

describe("the provisioner", () => {
  const classes = [...STORAGE_CLASSES, { metadata: { name: "foreign" }, provisioner: "example.com/disks" }];
  const tasks = (claims: V1PersistentVolumeClaim[], volumes: V1PersistentVolume[] = []) =>
    volumeTasks({ classes, claims, volumes }, "/volumes");
  const pending = (storageClassName: string, storage = "1Gi"): V1PersistentVolumeClaim => ({
    metadata: { name: "data", namespace: "shop", uid: "1" },
    spec: { storageClassName, resources: { requests: { storage } } },
  });
  const bound = (storage: string): V1PersistentVolumeClaim => ({
    ...pending("standard"),
    spec: { ...pending("standard", storage).spec, volumeName: "pvc-1" },
    status: { phase: "Bound", capacity: { storage: "1Gi" } },
  });
  const volume = (phase: string, persistentVolumeReclaimPolicy = "Delete"): V1PersistentVolume => ({
    metadata: { name: "pvc-1", annotations: { "pv.kubernetes.io/provisioned-by": "holdfast.dev/sandbox" } },
    spec: { persistentVolumeReclaimPolicy },
    status: { phase },
  });

  test("makes one volume for a claim of its own classes, and none for another's", () => {
    expect(tasks([pending("standard")])).toMatchObject([
      { kind: "provision", volume: { spec: { hostPath: { path: "/volumes/pvc-1" }, claimRef: { uid: "1" } } } },
    ]);
    expect(tasks([pending("standard")], [volume("Available")])).toEqual([]);
    expect(tasks([pending("foreign"), pending("missing")])).toEqual([]);
  });

  test("expands only a claim that asks for more than it has", () => {
    expect(tasks([bound("1Gi")], [volume("Bound")])).toEqual([]);
    expect(tasks([bound("2Gi")], [volume("Bound")])).toMatchObject([{ kind: "expand", size: "2Gi" }]);
  });

  test("removes a released volume, unless it is to be retained or is not its own", () => {
    expect(tasks([], [volume("Released")])).toEqual([{ kind: "remove", name: "pvc-1" }]);
    expect(tasks([], [volume("Released", "Retain"), { ...volume("Released"), metadata: { name: "own" } }])).toEqual([]);
  });
});

describe("bin/with-node", () => {
  /** A checkout whose npm only says that it was called. */
  async function withNode(locked: object, installed?: object) {
    const launcher = join(folder, "checkout/bin/with-node");
    await writeScript(launcher, await readFile(join(import.meta.dirname, "../../bin/with-node"), "utf8"));
    await writeScript(join(folder, "bin/npm"), 'echo "npm $1"');
    await mkdir(join(folder, "checkout/node_modules"), { recursive: true });
    await writeFile(join(folder, "checkout/package-lock.json"), JSON.stringify({ packages: { "": {}, ...locked } }));
    if (installed) {
      await writeFile(
        join(folder, "checkout/node_modules/.package-lock.json"),
        JSON.stringify({ packages: installed }),
      );
    }
    const PATH = [join(folder, "bin"), dirname(process.execPath), process.env.PATH].join(":");
    return execa(launcher, ["sh", "-c", "exit 5"], { env: { PATH }, reject: false });
  }
  const yaml = (version: string) => ({ "node_modules/yaml": { version } });

  test("installs dependencies only when they differ from the lock file", async () => {
    const otherPlatform = { "node_modules/fsevents": { version: "2.0.0", optional: true } };
    expect(await withNode(yaml("1.0.0"))).toMatchObject({ exitCode: 5, stderr: expect.stringContaining("\nnpm ci") });
    expect((await withNode({ ...yaml("2.0.0"), ...otherPlatform }, yaml("2.0.0"))).stderr).not.toContain("npm ci");
    expect((await withNode(yaml("3.0.0"), yaml("2.0.0"))).stderr).toContain("\nnpm ci");
  });
});
