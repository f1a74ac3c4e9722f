/** `npm start`: brings up the dev example, in the sandbox or on a cluster of the user's own, and sends it a message. */
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, mkdir, writeFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Command } from "commander";
import { execa } from "execa";
import { stringify } from "yaml";
import { reportFailure } from "../automation/cli/output.ts";
import { connect } from "../components/kubernetes/client/connect.ts";
import * as sandbox from "../sandbox/index.ts";
import { roundTrip } from "./round-trip.ts";

const CHECKOUT = resolve(import.meta.dirname, "..");
const onProgress = (line: string) => console.error(line);

async function inSandbox(): Promise<string> {
  await sandbox.up({ onProgress });
  Object.assign(process.env, await sandbox.environment());
  return CHECKOUT;
}

/** A copy of the example with a state and a passphrase of its own, so that the checkout's files stay as they are. */
async function onOwnCluster(context: string): Promise<string> {
  await (await connect({ context })).reach();
  const root = join(CHECKOUT, ".holdfast", context.replaceAll(/[^\w-]/g, "_"));
  const [state, passphrase] = [join(root, "state"), join(root, "passphrase")];
  for (const path of ["Pulumi.yaml", "stacks/index.ts", "stacks/dev"]) {
    await cp(join(CHECKOUT, path), join(root, path), { recursive: true });
  }
  if (!existsSync(passphrase)) {
    await mkdir(state, { recursive: true });
    await writeFile(
      join(root, "stacks/Pulumi.dev.yaml"),
      stringify({ config: { "holdfast:clusters": { local: { context } } } }),
    );
    await writeFile(passphrase, randomBytes(24).toString("base64url"), { mode: 0o600 });
  }
  delete process.env.PULUMI_CONFIG_PASSPHRASE;
  const backend = { PULUMI_BACKEND_URL: pathToFileURL(state).href, PULUMI_CONFIG_PASSPHRASE_FILE: passphrase };
  Object.assign(process.env, await sandbox.toolchain({ onProgress }), backend);
  console.error(`The example's state is in ${relative(".", root)}.`);
  return root;
}

async function start({ context, destroy }: { context?: string; destroy?: boolean }): Promise<void> {
  const root = context === undefined ? await inSandbox() : await onOwnCluster(context);
  const args = ["-C", relative(".", root) || ".", destroy ? "destroy" : "up", "dev"];
  const { exitCode = 1 } = await execa(join(CHECKOUT, "bin/holdfast"), args, { stdio: "inherit", reject: false });
  process.exitCode = exitCode;
  if (exitCode !== 0 || destroy) return;

  const received = await roundTrip(await connect({ context: context ?? "sandbox" }), {
    namespace: "dev",
    name: "events",
  });
  console.log(`\nPublished to a quorum queue on one node, and received on another: "${received}"`);
  const next = context
    ? [`npm start -- --context ${context} --destroy`]
    : [
        "bin/holdfast status dev",
        "edit stacks/dev/rabbitmq.yaml, then: bin/holdfast plan dev",
        "bin/holdfast sandbox down",
      ];
  console.log(["\nNext:", ...next].join("\n  "));
}

await new Command("npm start --")
  .option("--context <name>", "use this kubeconfig context, and not the sandbox")
  .option("--destroy", "remove the example again")
  .action(start)
  .parseAsync()
  .catch(reportFailure);
