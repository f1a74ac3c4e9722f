/** The command line. Each action loads what it needs when it runs, so that `validate` never pays for Pulumi. */
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { reportFailure } from "./output.ts";
import { addSandboxCommands } from "./sandbox.ts";

const program = new Command("holdfast")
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

function command(usage: string, description: string, examples: string[]): Command {
  return program
    .command(usage)
    .description(description)
    .option("-C <dir>", "the project's folder")
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  holdfast ${example}`).join("\n")}`);
}

/** Gives an action its argument and flags, and takes its result as the exit code. */
function action<Argument, Own>(load: () => Promise<(argument: Argument, flags: Own & Flags) => Promise<number>>) {
  return async (argument: Argument, { C, ...flags }: Own & { C?: string }) => {
    const root = C ?? program.opts<{ C: string }>().C;
    process.exitCode = await (await load())(argument, { ...(flags as Own), root });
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
])
  .option("--context <name>", "read this kubeconfig context, and not an environment's cluster")
  .option("-n, --namespace <name>", "only this namespace")
  .option("-o, --out <dir>", "write one file for each resource; none is overwritten")
  .action(action(async () => (await import("./export.ts")).exportCommand));

command("destroy <env>", "remove an environment, keeping its claims and credentials", ["destroy dev --yes"])
  .option("-y, --yes", "do not ask first")
  .option(...JSON_FLAG)
  .action(action(async () => (await import("./passes.ts")).destroy));

addSandboxCommands(program);

await program.parseAsync().catch(reportFailure);
