import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { bundlePath, readBundle } from "../bundles.ts";
import { cached, fingerprint, type ProgressOptions } from "../cache.ts";
import { installConda } from "../install/conda.ts";
import { shellQuote, writeScript } from "../programs.ts";
import { launcher } from "./assemble.ts";
import { sdkVersion } from "./providers.ts";

const VERSION = "7.33.0";
const BINARY = `conda/plugins/registry.terraform.io/hashicorp/google/${VERSION}/linux_amd64/terraform-provider-google_v${VERSION}`;

/** A folder with the sandbox's `gcp` plugin. On PATH it hides the official one, which would reach for Google. */
export async function gcpPluginFolder({ onProgress }: ProgressOptions): Promise<string> {
  const provider = await cached({
    key: `terraform-provider-google-${VERSION}`,
    activity: `Downloading Google's Terraform provider ${VERSION}`,
    onProgress,
    fill: ({ folder, destination }) =>
      installConda([`terraform-provider-google=${VERSION}`], join(folder, "conda"), join(destination, "conda")),
  });
  return cached({
    key: `gcp-plugin-${fingerprint([provider, sdkVersion("gcp"), readBundle("gcp-plugin.cjs")])}`,
    activity: "Installing the stand-in for Pulumi's gcp plugin",
    onProgress,
    async fill({ folder, destination }) {
      await copyFile(bundlePath("gcp-plugin.cjs"), join(folder, "plugin.cjs"));
      const args = [join(provider, BINARY), sdkVersion("gcp")].map(shellQuote).join(" ");
      await writeScript(
        join(folder, "pulumi-resource-gcp"),
        `set -- ${args} "$@"\n${launcher(join(destination, "plugin.cjs"))}`,
      );
    },
  });
}
