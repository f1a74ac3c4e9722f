/** Further API servers in a running sandbox, each with its own objects and controllers, and no node. */
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { open, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import pRetry from "p-retry";
import { parse, stringify } from "yaml";
import { HoldfastError } from "../components/core/findings.ts";
import { apiServerFlags } from "./cluster/control-plane.ts";
import { install } from "./install/index.ts";
import { pathWith, run } from "./programs.ts";
import { livePid, type NameOptions, type State, stateOf } from "./state.ts";

interface Kubeconfig {
  clusters: [{ cluster: { server: string } }];
}

/** It answers inside the sandbox's network only, and ends with the process that made it. */
export class ControlPlane {
  /** Its one context is named `sandbox`. */
  readonly kubeconfig: string;
  readonly #state: State;
  readonly #id = `plane-${randomBytes(4).toString("hex")}`;
  #programs: ChildProcess[] = [];

  constructor(options: NameOptions = {}) {
    this.#state = stateOf(options);
    this.kubeconfig = join(this.#state.folder, `${this.#id}.kubeconfig`);
  }

  /** After a `stop` it has the same objects, at a new address. */
  async start(): Promise<void> {
    const pid = livePid(this.#state);
    if (pid === undefined) throw new HoldfastError(`The sandbox "${this.#state.name}" is not running.`);
    // Below the ports that the kernel hands out, and those of NodePorts.
    const port = randomInt(20_000, 30_000);
    const config = parse(await readFile(this.#state.kubeconfig, "utf8")) as Kubeconfig;
    config.clusters[0].cluster.server = `https://127.0.0.1:${port}`;
    // The controllers have a copy, so that a test can spoil the other.
    const own = `${this.kubeconfig}.controllers`;
    for (const file of [this.kubeconfig, own]) await writeFile(file, stringify(config), { mode: 0o600 });

    const env = { PATH: pathWith(...(await install({})).path) };
    const inside = ["--target", String(pid), "--net", "setpriv", "--pdeathsig", "KILL"];
    await using log = await open(join(this.#state.logs, `${this.#id}.log`), "a");
    const launch = (program: string, flags: object) => {
      const args = Object.entries(flags).map(([name, value]) => `--${name}=${String(value)}`);
      this.#programs.push(
        spawn("nsenter", [...inside, program, ...args], {
          cwd: this.#state.folder,
          env,
          stdio: ["ignore", log.fd, log.fd],
        }),
      );
    };
    launch("kube-apiserver", { ...apiServerFlags(port), "etcd-prefix": `/${this.#id}` });
    const ready = ["kubectl", "--kubeconfig", this.kubeconfig, "--request-timeout=10s", "get", "--raw", "/readyz"];
    await pRetry(() => run("nsenter", [...inside, ...ready], { env }), {
      retries: Infinity,
      factor: 1,
      maxRetryTime: 180_000,
    });
    const controllers = ["deployment", "replicaset", "statefulset", "namespace", "garbage-collector"].map(
      (name) => `${name}-controller`,
    );
    launch("kube-controller-manager", {
      kubeconfig: own,
      controllers,
      "leader-elect": false,
      "secure-port": 0,
    });
  }

  /** It accepts connections and answers none. */
  freeze(): void {
    for (const program of this.#programs) program.kill("SIGSTOP");
  }

  thaw(): void {
    for (const program of this.#programs) program.kill("SIGCONT");
  }

  /** It refuses connections. */
  async stop(): Promise<void> {
    await Promise.all(this.#programs.splice(0).map((program) => program.kill("SIGKILL") && once(program, "exit")));
  }
}
