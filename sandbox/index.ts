import { mkdir, readFile, symlink } from "node:fs/promises";
import { join } from "node:path";
import { HoldfastError } from "../components/core/findings.ts";
import { fingerprint, type ProgressOptions } from "./cache.ts";
import { runInForeground } from "./foreground.ts";
import { buildersFolder, install, kubectlFolder } from "./install/index.ts";
import { start, stop } from "./lifecycle.ts";
import { pathWith } from "./programs.ts";
import { isReady, livePid, type NameOptions, type State, stateOf } from "./state.ts";
import { unsupportedReason } from "./support.ts";
import { gcpPluginFolder } from "./toolchain/google.ts";
import { findToolchain, OFFLINE_SWITCHES } from "./toolchain/index.ts";

export type { NameOptions, ProgressOptions };
export { unsupportedReason };

export interface ExecOptions extends NameOptions {
  /**
   * Run in the sandbox's network, where Services and pods are reachable by address and name, and nothing else is.
   * @default false
   */
  inside?: boolean;
}

/** Installs what is missing, Pulumi included, and starts the sandbox. It then runs until `down`. Safe to repeat. */
export async function up(options: NameOptions & ProgressOptions = {}): Promise<void> {
  const state = stateOf(options);
  requireSupport();
  const installation = await install(options);
  await findToolchain(options); // Before the start: a build and a cluster starve each other on a small machine.
  await gcpPluginFolder(options);
  await start(state, installation, options);
}

/** Ends every process of the sandbox and deletes its objects, volumes and Pulumi state. The cache stays. */
export async function down(options: NameOptions = {}): Promise<void> {
  await stop(stateOf(options));
}

/** Whether the sandbox is ready for use. One that is still starting is not. */
export async function isRunning(options: NameOptions = {}): Promise<boolean> {
  return isReady(stateOf(options));
}

/** The variables, to lay over `process.env`, that point kubectl and Pulumi at a running sandbox. */
export async function environment(options: NameOptions = {}) {
  const state = stateOf(options);
  requireRunning(state);
  const { path, home } = await findToolchain({});
  const backend = join(state.folder, "pulumi-state");
  await mkdir(backend, { recursive: true });
  return {
    HOLDFAST_SANDBOX: state.name,
    KUBECONFIG: state.kubeconfig,
    PATH: pathWith(await kubectlFolder(), await buildersFolder({}), await gcpPluginFolder({}), ...path),
    PULUMI_HOME: await homeWithPlugins(state, join(home, "plugins")),
    PULUMI_BACKEND_URL: `file://${backend}`,
    PULUMI_CONFIG_PASSPHRASE: "sandbox",
    ...OFFLINE_SWITCHES,
    ...googleVariables(state, await readFile(state.alloyDbPort, "utf8")),
  };
}

/** Lead to the fake AlloyDB, and hide any real login: nothing then asks Google or a metadata server for a token. */
function googleVariables({ folder }: State, port: string) {
  const logins = [
    "GOOGLE_CREDENTIALS",
    "GOOGLE_CLOUD_KEYFILE_JSON",
    "GCLOUD_KEYFILE_JSON",
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
  ];
  return {
    ...Object.fromEntries(logins.map((name) => [name, ""])),
    GOOGLE_ALLOYDB_CUSTOM_ENDPOINT: `http://127.0.0.1:${port}/v1beta/`,
    GOOGLE_OAUTH_ACCESS_TOKEN: "sandbox-access-token",
    GOOGLE_APPLICATION_CREDENTIALS: join(folder, "no-credentials.json"),
    GCE_METADATA_HOST: `127.0.0.1:${port}`,
  };
}

/** Runs a command in the foreground with the sandbox's variables, and resolves to its exit code. */
export async function exec(command: string, args: readonly string[], options: ExecOptions = {}): Promise<number> {
  const variables = await environment(options);
  if (!options.inside) return runInForeground(command, args, variables);

  const state = stateOf(options);
  const withClusterDns = 'mount --bind "$1" /etc/resolv.conf && shift && exec "$@"';
  const network = ["--target", String(requireRunning(state)), "--net"];
  const resolver = ["unshare", "--mount", "sh", "-c", withClusterDns, "holdfast", state.resolvConf];
  return runInForeground("nsenter", [...network, ...resolver, command, ...args], variables);
}

/** The variables, to lay over `process.env`, that make `pulumi` work on any cluster. They choose no backend. */
export async function toolchain(options: ProgressOptions = {}): Promise<Record<string, string>> {
  const { origin, path, home } = await findToolchain(options);
  return { PATH: pathWith(...path), ...(origin === "built" && { PULUMI_HOME: home, ...OFFLINE_SWITCHES }) };
}

function requireSupport(): void {
  const reason = unsupportedReason();
  if (reason !== undefined) throw new HoldfastError(reason);
}

function requireRunning(state: State): number {
  const pid = livePid(state);
  if (pid !== undefined && isReady(state)) return pid;
  requireSupport();
  const naming = state.name === "default" ? "" : `HOLDFAST_SANDBOX=${state.name} `;
  throw new HoldfastError(`The sandbox "${state.name}" is not running. Start it with: ${naming}holdfast sandbox up`);
}

/** A home that shares only the plugins, so that Pulumi's logs and selected stacks go when the sandbox does. */
async function homeWithPlugins(state: State, plugins: string): Promise<string> {
  const home = join(state.folder, `pulumi-home-${fingerprint(plugins)}`);
  await mkdir(home, { recursive: true });
  await symlink(plugins, join(home, "plugins")).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
  });
  return home;
}
