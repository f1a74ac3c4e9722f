import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { chmod, chown, copyFile, glob, mkdir, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { cached, fingerprint, type ProgressOptions } from "../cache.ts";
import { run } from "../programs.ts";
import { installConda } from "./conda.ts";
import { createMergedRoot, type DebianPackages } from "./debian.ts";
import type { ImageRecipe } from "./images.ts";

/** Raise it when this file would make another image from the same recipe. */
const REVISION = 1;

/** The path of an archive of the image and those derived from it, as `ctr images import` takes it. */
export async function imageArchive(
  recipe: ImageRecipe,
  debian: DebianPackages,
  { onProgress }: ProgressOptions,
): Promise<string> {
  const shortName = basename(recipe.name);
  const installed = await cached({
    key: `image-${shortName.replace(":", "-")}-${fingerprint([REVISION, recipe])}`,
    activity: `Making the image ${shortName}`,
    onProgress,
    async fill({ folder, scratch }) {
      const root = join(scratch, "root");
      await addBusyBox(root, debian);
      if (recipe.conda) await addCondaPackages(root, recipe.conda, debian);
      await addFiles(root, { ...systemFiles(recipe), ...recipe.files });
      if (recipe.user) await addUserFolders(root, recipe.user);
      await pack(recipe, scratch, join(folder, "image.tar"));
    },
  });
  return join(installed, "image.tar");
}

async function addBusyBox(root: string, debian: DebianPackages): Promise<void> {
  await createMergedRoot(root);
  for (const name of ["root", "tmp"]) await mkdir(join(root, name));
  await chmod(join(root, "tmp"), 0o1777);
  await copyFile(join(debian.rootOf("busybox-static"), "usr/bin/busybox"), join(root, "usr/bin/busybox"));
  const linkApplets = 'for applet in $(./busybox --list); do [ -e "$applet" ] || ln -s busybox "$applet"; done';
  await run("sh", ["-c", linkApplets], { cwd: join(root, "usr/bin") });
}

async function addCondaPackages(
  root: string,
  { packages, prefix, omit }: NonNullable<ImageRecipe["conda"]>,
  debian: DebianPackages,
): Promise<void> {
  await copyFile(join(debian.rootOf("bash-static"), "usr/bin/bash-static"), join(root, "usr/bin/bash"));
  const libraries = ["lib", "lib64"].map((name) => join(debian.rootOf("libc6"), "usr", name));
  await run("cp", ["--archive", ...libraries, join(root, "usr")]);
  await rm(join(root, "usr/lib/x86_64-linux-gnu/gconv"), { recursive: true, force: true });

  await installConda(packages, join(root, prefix), prefix);
  for (const path of await Array.fromAsync(glob(omit, { cwd: join(root, prefix) }))) {
    await rm(join(root, prefix, path), { recursive: true, force: true });
  }
}

function systemFiles({ user }: ImageRecipe): Record<string, string> {
  const accounts = [{ name: "root", id: 0, folders: ["/root"] }, ...(user ? [user] : [])];
  return {
    "/etc/passwd": accounts.map(({ name, id, folders }) => `${name}:x:${id}:${id}::${folders[0]}:/bin/sh\n`).join(""),
    "/etc/group": accounts.map(({ name, id }) => `${name}:x:${id}:\n`).join(""),
    "/etc/nsswitch.conf": "hosts: files dns\n",
  };
}

async function addFiles(root: string, files: Record<string, string>): Promise<void> {
  for (const [path, contents] of Object.entries(files)) {
    const file = join(root, path);
    await mkdir(dirname(file), { recursive: true });
    await rm(file, { force: true }); // It may be a hard link into micromamba's package cache.
    await writeFile(file, contents, { mode: contents.startsWith("#!") ? 0o755 : 0o644 });
  }
}

async function addUserFolders(root: string, { id, folders }: NonNullable<ImageRecipe["user"]>): Promise<void> {
  for (const folder of folders.map((path) => join(root, path))) {
    await mkdir(folder, { recursive: true });
    await chown(folder, id, id);
    await chmod(folder, 0o1777); // Pods may run the image as any user.
  }
}

async function pack(recipe: ImageRecipe, scratch: string, archive: string): Promise<void> {
  const base = await packLayer(scratch, "root");
  const images = [{ name: recipe.name, config: recipe.config, layers: [base] }];
  for (const [index, { name, config, files = {} }] of (recipe.derived ?? []).entries()) {
    await addFiles(join(scratch, `added-${index}`), files);
    images.push({ name, config, layers: [base, await packLayer(scratch, `added-${index}`)] });
  }

  const manifest = [];
  for (const [index, { name, config, layers }] of images.entries()) {
    const rootfs = { type: "layers", diff_ids: layers.map(({ digest }) => digest) };
    const file = `config-${index}.json`;
    await addFiles(scratch, { [file]: JSON.stringify({ architecture: "amd64", os: "linux", config, rootfs }) });
    manifest.push({ Config: file, RepoTags: [name], Layers: layers.map((layer) => layer.file) });
  }
  await addFiles(scratch, { "manifest.json": JSON.stringify(manifest) });
  const contents = new Set(manifest.flatMap(({ Config, Layers }) => [Config, ...Layers]));
  await run("tar", ["-cf", archive, "manifest.json", ...contents], { cwd: scratch });
}

async function packLayer(scratch: string, folder: string): Promise<{ file: string; digest: string }> {
  const file = `${folder}.tar`;
  const readableWhateverTheUmask = "--mode=a+rX";
  await run("tar", ["-cf", file, "--numeric-owner", readableWhateverTheUmask, "-C", folder, "."], { cwd: scratch });
  const hash = createHash("sha256");
  await pipeline(createReadStream(join(scratch, file)), hash);
  return { file, digest: `sha256:${hash.digest("hex")}` };
}
