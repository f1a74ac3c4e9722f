// Runs in the sandbox's namespaces, in its state folder: brings the cluster up, then serves as its relay and provisioner.
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import type { AddressInfo, Server } from "node:net";
import type { Installation } from "../install/index.ts";
import { filesIn } from "../state.ts";
import { startControlPlane } from "./control-plane.ts";
import { writeCredentials } from "./credentials.ts";
import { startDns, startNode } from "./node.ts";
import { relay } from "./relay.ts";
import { startRuntime } from "./runtime.ts";
import { seal } from "./seal.ts";
import { keepDaemonsRunning } from "./supervise.ts";

const files = filesIn(process.cwd());

async function boot(): Promise<void> {
  const [installation, door] = (await once(process, "message")) as [Installation, Server];
  const { port } = door.address() as AddressInfo;
  relay(door, port);
  await seal(installation, port);
  await writeCredentials(files.kubeconfig, port);
  process.send?.("detached", () => {}); // Whoever started the sandbox may have been killed since.

  const [{ startStorage }] = await Promise.all([
    import("./storage.ts"),
    startControlPlane(files.kubeconfig, port),
    startRuntime(installation),
  ]);
  await Promise.all([
    startNode(files.kubeconfig),
    startDns(files.kubeconfig, files.resolvConf),
    startStorage(files.kubeconfig),
  ]);
  keepDaemonsRunning();
  await writeFile(files.readyFile, "");
}

boot().catch((error: unknown) => {
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
});
