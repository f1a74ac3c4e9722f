// Runs in the sandbox's namespaces, in its state folder: brings the cluster up, then serves as its relay and provisioner.
import { on, once } from "node:events";
import { writeFile } from "node:fs/promises";
import { type AddressInfo, createServer, type Server } from "node:net";
import { fakeAlloyDb } from "../alloydb/server.ts";
import type { Installation } from "../install/index.ts";
import { filesIn } from "../state.ts";
import { ALLOYDB_PORT } from "./addresses.ts";
import { startControlPlane } from "./control-plane.ts";
import { writeCredentials } from "./credentials.ts";
import { startDns, startNode } from "./node.ts";
import { relay } from "./relay.ts";
import { startRuntime } from "./runtime.ts";
import { seal } from "./seal.ts";
import { keepDaemonsRunning } from "./supervise.ts";

const files = filesIn(process.cwd());

const portOf = (server: Server) => (server.address() as AddressInfo).port;

/** The door's port is served inside as well, so that one endpoint is right on both sides. */
async function startAlloyDb(door: Server): Promise<void> {
  const inside = createServer().listen(portOf(door), "127.0.0.1");
  await Promise.all([inside, fakeAlloyDb().listen(ALLOYDB_PORT)].map((server) => once(server, "listening")));
  for (const server of [door, inside]) relay(server, ALLOYDB_PORT);
  await writeFile(files.alloyDbPort, String(portOf(door)));
}

async function boot(): Promise<void> {
  const messages = on(process, "message");
  const [installation, door] = (await messages.next()).value as [Installation, Server];
  const port = portOf(door);
  relay(door, port);
  const [, alloyDbDoor] = (await messages.next()).value as [Installation, Server];
  await messages.return?.();
  await seal(installation, port);
  await startAlloyDb(alloyDbDoor);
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
