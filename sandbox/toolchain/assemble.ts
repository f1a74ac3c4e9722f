import { link, mkdir, readdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { cached, cachePath, fingerprint, type ProgressOptions } from "../cache.ts";
import { shellQuote, writeScript } from "../programs.ts";
import { sourcePath } from "../sources.ts";
import { pluginPath, PROVIDERS, sdkVersion } from "./providers.ts";
import { built, CLI, KUBERNETES_PROVIDER } from "./source-builds.ts";

const STAND_INS = sourcePath("stand-ins");

/**
 * The source builds and the stand-ins, laid out as an official installation is: the language host beside the CLI, the
 * providers in its home. The engine warns on every run about a plugin that it finds anywhere else.
 */
export async function assembledPulumi({ onProgress }: ProgressOptions): Promise<{ bin: string; home: string }> {
  const cli = await built(CLI, { onProgress });
  const provider = await built(KUBERNETES_PROVIDER, { onProgress });
  const sources = (await readdir(STAND_INS)).sort().map((file) => readFile(join(STAND_INS, file), "utf8"));
  const sdks = [...PROVIDERS, "pulumi" as const].map(sdkVersion);

  const installed = await cached({
    key: `toolchain-${fingerprint([cli, provider, sdks, await Promise.all(sources)])}`,
    activity: "Bundling the stand-ins for Pulumi's language host and command provider",
    onProgress,
    async fill({ folder, destination }) {
      const standIn = async (source: string, program: string) => {
        const bundle = `stand-ins/${source}.cjs`;
        await bundleTo(join(STAND_INS, `${source}.ts`), join(folder, bundle));
        await writeScript(join(folder, program), launcher(join(destination, bundle)));
      };
      await standIn("language-host", "bin/pulumi-language-nodejs");
      await standIn("command-provider", join("home", pluginPath("command")));
      await hardLink(cli, join(folder, "bin/pulumi"));
      await hardLink(provider, join(folder, "home", pluginPath("kubernetes")));
    },
  });
  return { bin: join(installed, "bin"), home: join(installed, "home") };
}

/** One file with all of its dependencies, so that it starts fast and outlives the checkout that made it. */
export async function bundleTo(input: string, file: string): Promise<void> {
  const { build } = await import("rolldown");
  await build({ input, platform: "node", logLevel: "silent", output: { file, format: "cjs", strict: false } });
}

export function launcher(bundle: string): string {
  return [
    `[ -n "$NODE_COMPILE_CACHE" ] || export NODE_COMPILE_CACHE=${shellQuote(cachePath("compile-cache"))}`,
    `exec node ${shellQuote(bundle)} "$@"`,
  ].join("\n");
}

/** Not a symbolic link: the CLI follows those before it looks beside itself. */
async function hardLink(existing: string, file: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await link(existing, file);
}
