import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, open, readFile, rm } from "node:fs/promises";
import { createServer, type Server } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { HoldfastError } from "../components/core/findings.ts";
import { bundlePath } from "./bundles.ts";
import type { ProgressOptions } from "./cache.ts";
import type { Installation } from "./install/index.ts";
import { withLock } from "./lock.ts";
import { lastLines, pathWith } from "./programs.ts";
import { isReady, livePid, type State } from "./state.ts";

const NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"];
const STOP_TIMEOUT_MS = 60_000;

/**
 * The first process of the namespaces. It learns its id on the host before it hides the host's /proc, and it stays
 * as a shell because Node would not reap the orphans that containers leave.
 */
const FIRST_PROCESS = 'read -r pid _ </proc/self/stat && echo "$pid" >pid && mount -t proc proc /proc && "$@"; exit';

const initLog = (state: State) => join(state.logs, "init.log");

/** Starts the sandbox unless it is running or starting, and resolves once it is ready. */
export async function start(state: State, installation: Installation, { onProgress }: ProgressOptions): Promise<void> {
  if (isReady(state)) return;
  onProgress?.(`Starting the sandbox "${state.name}"`);
  await exclusively(state, async () => {
    if (livePid(state) !== undefined && existsSync(state.kubeconfig)) return;
    await remove(state);
    await launch(state, installation);
  });
  // Each wait in the sandbox has a deadline, so it either becomes ready or ends.
  while (!isReady(state)) {
    if (livePid(state) === undefined) throw await startFailure(state);
    await sleep(100);
  }
}

export async function stop(state: State): Promise<void> {
  if (existsSync(state.folder)) await exclusively(state, () => remove(state));
}

async function exclusively<T>(state: State, work: () => Promise<T>): Promise<T> {
  const sandboxes = dirname(state.folder);
  await mkdir(sandboxes, { recursive: true });
  return withLock(sandboxes, work);
}

/** Resolves once the sandbox has written its kubeconfig, from when it needs this process no more, or has ended. */
async function launch(state: State, installation: Installation): Promise<void> {
  await mkdir(state.folder, { mode: 0o700 });
  await mkdir(state.logs);
  await using log = await open(initLog(state), "a");
  const command = [
    "sh",
    "-c",
    FIRST_PROCESS,
    "holdfast-sandbox",
    process.execPath,
    bundlePath("init.js"),
    state.folder,
  ];
  const child = spawn("unshare", [...NAMESPACES, ...command], {
    cwd: state.folder,
    env: { PATH: [pathWith(...installation.path), "/usr/sbin", "/sbin"].join(delimiter), HOME: state.folder },
    detached: true,
    stdio: ["ignore", log.fd, log.fd, "ipc"],
  });
  // While a socket that was sent has not been received, Node reports no disconnection.
  const released = Promise.race([once(child, "disconnect"), once(child, "exit")]);

  // A socket stays in the network that it was made in, so these are the sandbox's only doors to the host.
  const doors: Server[] = [];
  for (const _service of ["API server", "AlloyDB"]) {
    const door = createServer().listen(0, "127.0.0.1");
    await once(door, "listening");
    child.send(installation, door, () => {}); // If the sandbox has already ended, its log says why.
    doors.push(door);
  }
  await Promise.race([once(child, "message"), released]).finally(() => doors.forEach((door) => door.close()));
  if (child.connected) child.disconnect();
  child.unref();
}

/** Mounts and network devices belong to the namespaces, and go with the last process. */
async function remove(state: State): Promise<void> {
  const pid = livePid(state);
  if (pid !== undefined) {
    process.kill(pid, "SIGKILL");
    const deadline = Date.now() + STOP_TIMEOUT_MS;
    while (await isAlive(pid)) {
      if (Date.now() > deadline) {
        throw new HoldfastError(
          `The sandbox "${state.name}" (process ${pid}) was killed but has not ended. Try again.`,
        );
      }
      await sleep(50);
    }
  }
  await rm(state.folder, { recursive: true, force: true, maxRetries: 5 });
}

async function isAlive(pid: number): Promise<boolean> {
  const status = await readFile(`/proc/${pid}/status`, "utf8").catch(() => "");
  return /^State:\s+[^Z\s]/m.test(status);
}

async function startFailure(state: State): Promise<HoldfastError> {
  // Under the lock, so that a `down` in progress has finished removing the log.
  const log = await exclusively(state, () => readFile(initLog(state), "utf8").catch(() => undefined));
  if (log === undefined) return new HoldfastError(`The sandbox "${state.name}" was taken down while it was starting.`);
  return new HoldfastError(
    `The sandbox "${state.name}" did not start. Its logs are in ${state.logs}.\n${lastLines(log, 25)}`.trimEnd(),
  );
}
