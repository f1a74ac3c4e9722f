import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import semver from "semver";
import { HoldfastError } from "../../components/core/findings.ts";
import { cached, type ProgressOptions } from "../cache.ts";
import { installConda } from "../install/conda.ts";
import { hasProgram, run } from "../programs.ts";

export interface SourceBuild {
  program: string;
  version: string;
  /** The Go package to get, and the version of its module. */
  source: { package: string; version: string };
  /** The variable that the program reports as its version. */
  versionVariable: string;
  /** A main package, where the source is a library. */
  main?: string;
  /** How long it takes on two cores. */
  minutes: number;
}

const OLDEST_GO = "1.26";
const PROVIDER_MODULE = "github.com/pulumi/pulumi-kubernetes/provider/v4";

export const CLI: SourceBuild = {
  program: "pulumi",
  version: "3.277.0",
  source: { package: "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi", version: "v3.277.0" },
  versionVariable: "github.com/pulumi/pulumi/sdk/v3/go/common/version.Version",
  minutes: 7,
};

export const KUBERNETES_PROVIDER: SourceBuild = {
  program: "pulumi-resource-kubernetes",
  version: "4.24.1",
  source: { package: `${PROVIDER_MODULE}/pkg/provider`, version: "v4.0.0-20260115033456-f47bc2d6f199" },
  versionVariable: `${PROVIDER_MODULE}/pkg/version.Version`,
  // The module's own main embeds two generated schemas that it does not ship. No deployment reads them.
  main: `package main

import (
	"${PROVIDER_MODULE}/pkg/provider"
	"${PROVIDER_MODULE}/pkg/version"
)

func main() { provider.Serve("kubernetes", version.Version, nil, nil) }
`,
  minutes: 12,
};

/** The path of the program, compiled first if the cache lacks this version. */
export async function built(build: SourceBuild, { onProgress }: ProgressOptions): Promise<string> {
  const { program, version, source, versionVariable, main, minutes } = build;
  const installed = await cached({
    key: `${program}-${version}`,
    activity: `Building ${program} ${version} from source (once; about ${minutes} minutes on two cores)`,
    onProgress,
    async fill({ folder, scratch }) {
      const compiler = await findGo({ onProgress });
      const env = { CGO_ENABLED: "0", GOFLAGS: "-trimpath", GOWORK: "off" };
      const go = (...args: string[]) => run(compiler, args, { cwd: scratch, env });
      const startedAt = Date.now();
      const elapsed = () => Math.round((Date.now() - startedAt) / 60_000);
      using _ = setInterval(() => onProgress?.(`Still building ${program} (${elapsed()} min)`), 60_000);

      await go("mod", "init", "holdfast.dev/build");
      if (main !== undefined) await writeFile(join(scratch, "main.go"), main);
      await go("get", `${source.package}@${source.version}`);
      const linker = `-s -w -X ${versionVariable}=v${version}`;
      const target = main === undefined ? source.package : ".";
      await go("build", "-buildvcs=false", "-ldflags", linker, "-o", join(folder, program), target);
    },
  });
  return join(installed, program);
}

async function findGo({ onProgress }: ProgressOptions): Promise<string> {
  const { stdout } = await execa("go", ["env", "GOVERSION"], { reject: false });
  if (semver.satisfies(semver.coerce(stdout) ?? "0.0.0", `>=${OLDEST_GO}`)) return "go";
  if (!hasProgram("micromamba")) {
    throw new HoldfastError(
      `There is no usable Pulumi on PATH, nor Go ${OLDEST_GO} or micromamba to build one with. ` +
        "Install Pulumi: https://www.pulumi.com/docs/install/",
    );
  }
  const installed = await cached({
    key: `go-${OLDEST_GO}`,
    activity: `Downloading Go ${OLDEST_GO}`,
    onProgress,
    fill: ({ folder, destination }) =>
      installConda([`go-nocgo=${OLDEST_GO}`], join(folder, "conda"), join(destination, "conda")),
  });
  return join(installed, "conda/bin/go");
}
