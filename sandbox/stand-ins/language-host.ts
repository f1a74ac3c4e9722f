// Stands in for pulumi-language-nodejs. It starts the runner of the program's own SDK, and installs and probes nothing.
import { createRequire } from "node:module";
import { join } from "node:path";
import languageGrpc from "@pulumi/pulumi/proto/language_grpc_pb.js";
import language from "@pulumi/pulumi/proto/language_pb.js";
import plugin from "@pulumi/pulumi/proto/plugin_pb.js";
import { startChild } from "./children.ts";
import { engineAddress, servePlugin } from "./plugin.ts";
import { answerProbe } from "./probe.ts";

/** The runner's exit code once it has told the user what went wrong. */
const ALREADY_REPORTED = 32;

interface RuntimeOptions {
  typescript?: boolean;
  tsconfig?: string;
  nodeargs?: string;
}

async function run(request: language.RunRequest, abandoned: AbortSignal): Promise<language.RunResponse> {
  const info = request.getInfo() ?? new language.ProgramInfo();
  const runner = findRunner(info.getProgramDirectory());
  if (runner === undefined) {
    return new language.RunResponse().setError(
      "It looks like the Pulumi SDK has not been installed. Have you run pulumi install?",
    );
  }
  const { typescript = true, tsconfig, nodeargs = "" } = (info.getOptions()?.toJavaScript() ?? {}) as RuntimeOptions;
  const flags = Object.entries({
    monitor: request.getMonitorAddress(),
    engine: engineAddress,
    organization: request.getOrganization(),
    project: request.getProject(),
    "root-directory": info.getRootDirectory(),
    stack: request.getStack(),
    pwd: request.getPwd(),
    parallel: request.getParallel(),
  }).flatMap(([name, value]) => (value ? [`--${name}`, String(value)] : []));
  if (request.getDryrun()) flags.push("--dry-run");

  const env = {
    ...process.env,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    ...(typescript && { PULUMI_NODEJS_TYPESCRIPT: "true" }),
    ...(tsconfig && { PULUMI_NODEJS_TSCONFIG_PATH: tsconfig }),
  };
  const nodeFlags = nodeargs.split(/\s+/).filter(Boolean);
  const args = [...nodeFlags, runner, ...flags, info.getEntryPoint(), ...request.getArgsList()];
  const { ended } = startChild(process.execPath, args, { env, stdio: ["ignore", "inherit", "inherit"] }, abandoned);

  const [code] = await ended;
  if (code === 0) return new language.RunResponse();
  if (code === ALREADY_REPORTED) return new language.RunResponse().setBail(true);
  return new language.RunResponse().setError(`Program exited with non-zero exit code: ${code ?? -1}`);
}

function findRunner(programFolder: string): string | undefined {
  try {
    return createRequire(join(programFolder, "package.json")).resolve("@pulumi/pulumi/cmd/run");
  } catch {
    return undefined;
  }
}

servePlugin(
  languageGrpc.LanguageRuntimeService,
  {
    run,
    getPluginInfo: async () => new plugin.PluginInfo(),
    getRequiredPackages: async () => new language.GetRequiredPackagesResponse(),
    about: async () => new language.AboutResponse().setExecutable(process.execPath).setVersion(process.version),
  },
  { firstConnection: answerProbe },
);
