/** The command line. Each action loads what it needs when it runs, so that `validate` never pays for Pulumi. */
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { addSandboxCommands } from "./sandbox.ts";

export const program = new Command("holdfast")
  .description(manifest.description)
  .version(manifest.version)
  .option("-C <dir>", "the project's folder", ".")
  .enablePositionalOptions()
  .showSuggestionAfterError();

export interface Flags {
  /** The project's folder. */
  root: string;
  json?: boolean;
  yes?: boolean;
}

function command(usage: string, description: string, examples: string[], parent = program): Command {
  return parent
    .command(usage)
    .description(description)
    .option("-C <dir>", "the project's folder")
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  holdfast ${example}`).join("\n")}`);
}

type Action<Argument, Own> = (argument: Argument, flags: Own & Flags, rest: string[]) => Promise<number>;

/** Gives an action its first argument, its flags and its other arguments, and takes its result as the exit code. */
function action<Argument, Own>(load: () => Promise<Action<Argument, Own>>) {
  return async function (this: Command) {
    const [argument, ...rest] = this.processedArgs as [Argument, ...string[]];
    const { C, ...flags } = this.opts<{ C?: string }>();
    const root = C ?? program.opts<{ C: string }>().C;
    process.exitCode = await (await load())(argument, { ...(flags as Own), root }, rest);
  };
}

const JSON_FLAG = ["--json", "print the result as JSON"] as const;

command("validate <paths...>", "check manifests, offline", ["validate stacks/dev", "validate queue.yaml --json"])
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./offline.ts")).validate));

command("render <paths...>", "print the Kubernetes objects that manifests make, offline", ["render stacks/dev"]).action(
  action(async () => (await import("./offline.ts")).render),
);

command("plan <env>", "show what a pass would change; exits 2 if there is something", ["plan dev", "plan prod --json"])
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./passes.ts")).plan));

command("up <env>", "plan, apply what the policy allows, and wait for health", ["up dev", "up prod --yes"])
  .option("-y, --yes", "approve the changes that the policy holds")
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./passes.ts")).up));

command("status [env]", "show each manifest's state and conditions", ["status", "status prod --json"])
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./status.ts")).status));

command("adopt <env>", "take over what an operator runs, or what a lost state held", ["adopt prod", "adopt prod --yes"])
  .option("-y, --yes", "do not ask first")
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./passes.ts")).adopt));

command("export [env]", "write manifests from the operators' live resources", [
  "export prod --namespace shop --out stacks/prod",
  "export --context old-cluster > manifests.yaml",
  "export --from projects/shop/locations/europe-west1 --namespace shop",
])
  .option("--context <name>", "read this kubeconfig context, and not an environment's cluster")
  .option("--from <place>", "read AlloyDB in projects/P/locations/L, or one cluster there, and not Kubernetes")
  .option("-n, --namespace <name>", "only this namespace; with --from, the one to put the manifests in")
  .option("-o, --out <dir>", "write one file for each resource; none is overwritten")
  .action(action(async () => (await import("./export.ts")).exportCommand));

command("destroy <env>", "remove an environment, keeping its claims and credentials", ["destroy dev --yes"])
  .option("-y, --yes", "do not ask first")
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./passes.ts")).destroy));

command("forget <env> <cluster>", "drop a cluster that is gone for good from state", ["forget prod eu-2 --yes"])
  .option("-y, --yes", "do not ask first")
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./passes.ts")).forget));

const backup = program.command("backup").description("take, list and restore a schedule's backups");

command(
  "run <env> <schedule>",
  "take a backup now, and wait for it",
  ["backup run prod events", "backup run prod events --drill"],
  backup,
)
  .option("--drill", "run the restore drill instead")
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./backup.ts")).run));

command("list <env> [schedule]", "list backups, newest first", ["backup list prod"], backup)
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./backup.ts")).list));

command(
  "restore <env> <schedule> [backup]",
  "restore a backup, by default the newest good one",
  ["backup restore prod events", "backup restore prod files files-20261224-030000 --into files-restored"],
  backup,
)
  .option("--into <name>", "what to restore into: a new claim, or another cluster")
  .option("--database <secret>", "a Secret for the empty database that a server is restored into")
  .option("-y, --yes", "do not ask first")
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./backup.ts")).restore));

addSandboxCommands(program);
