import { copyFile, link, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { bundlePath, readBundle } from "../bundles.ts";
import { cached, cachePath, fingerprint, type ProgressOptions } from "../cache.ts";
import { shellQuote, writeScript } from "../programs.ts";
import { pluginPath, PROVIDERS, sdkVersion } from "./providers.ts";
import { built, CLI, KUBERNETES_PROVIDER } from "./source-builds.ts";

const STAND_INS = {
  "language-host.cjs": () => "bin/pulumi-language-nodejs",
  "command-provider.cjs": () => join("home", pluginPath("command")),
};

/**
 * The source builds and the stand-ins, laid out as an official installation is: the language host beside the CLI, the
 * providers in its home. The engine warns on every run about a plugin that it finds anywhere else.
 */
export async function assembledPulumi({ onProgress }: ProgressOptions): Promise<{ bin: string; home: string }> {
  const cli = await built(CLI, { onProgress });
  const provider = await built(KUBERNETES_PROVIDER, { onProgress });
  const sources = Object.keys(STAND_INS).map(readBundle);
  const sdks = [...PROVIDERS, "pulumi" as const].map(sdkVersion);

  const installed = await cached({
    key: `toolchain-${fingerprint([cli, provider, sdks, sources])}`,
    activity: "Installing the stand-ins for Pulumi's language host and command provider",
    onProgress,
    async fill({ folder, destination }) {
      for (const [bundle, program] of Object.entries(STAND_INS)) {
        await copyFile(bundlePath(bundle), join(folder, bundle));
        await writeScript(join(folder, program()), launcher(join(destination, bundle)));
      }
      await hardLink(cli, join(folder, "bin/pulumi"));
      await hardLink(provider, join(folder, "home", pluginPath("kubernetes")));
    },
  });
  return { bin: join(installed, "bin"), home: join(installed, "home") };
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
