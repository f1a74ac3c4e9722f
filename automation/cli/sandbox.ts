import type { Command } from "commander";
import { examplesText } from "./help.ts";

const loadSandbox = () => import("../../sandbox/index.ts");

export function addSandboxCommands(program: Command): void {
  const sandbox = program
    .command("sandbox")
    .description("run a real Kubernetes on this machine; HOLDFAST_SANDBOX names one of several")
    .addHelpText("after", examplesText(["sandbox up", "sandbox exec kubectl get nodes", "sandbox down"]))
    .enablePositionalOptions();

  sandbox
    .command("up")
    .description("install what is missing and start the sandbox")
    .addHelpText("after", examplesText(["sandbox up"]))
    .action(async () => {
      const { up } = await loadSandbox();
      await up({ onProgress: (message) => console.error(message) });
      console.error("The sandbox is running. Try: holdfast sandbox exec kubectl get nodes");
    });

  sandbox
    .command("down")
    .description("stop the sandbox and delete its objects, volumes and Pulumi state")
    .addHelpText("after", examplesText(["sandbox down"]))
    .action(async () => {
      const { down } = await loadSandbox();
      await down();
      console.error("The sandbox is down.");
    });

  sandbox
    .command("exec")
    .description("run a command with kubectl and pulumi pointed at the sandbox")
    .addHelpText("after", examplesText(["sandbox exec kubectl get nodes", "sandbox exec --inside sh"]))
    .option("--inside", "run in the sandbox's network, where Services and pods are reachable")
    .argument("<command>")
    .argument("[args...]")
    .passThroughOptions()
    .action(async (command: string, args: string[], { inside }: { inside?: boolean }) => {
      const { exec } = await loadSandbox();
      process.exitCode = await exec(command, args, { inside });
    });
}
