import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir, readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { down, environment, exec, isRunning, up } from "../../sandbox/index.ts";
import { livePid, stateOf } from "../../sandbox/state.ts";

const name = `self-test-${process.pid}`;
const state = stateOf({ name });
const SLOWLY = { timeout: 120_000, interval: 250 };

const kubectlArgs = (...args: string[]) => ["--kubeconfig", state.kubeconfig, "--context", "sandbox", ...args];
const kubectl = async (...args: string[]) => (await execa("kubectl", kubectlArgs(...args))).stdout;
const field = (object: string, path: string) => kubectl("get", object, "-o", `jsonpath={${path}}`);
const apply = (...items: object[]) =>
  execa("kubectl", kubectlArgs("apply", "-f", "-"), {
    input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  });

const object = (kind: string, objectName: string, rest: object) => ({
  apiVersion: "v1",
  kind,
  metadata: { name: objectName, labels: { app: objectName } },
  ...rest,
});
const claim = (claimName: string, storage: string, storageClassName?: string) =>
  object("PersistentVolumeClaim", claimName, {
    spec: { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } },
  });
const settings = (colour: string) => object("ConfigMap", "settings", { data: { colour } });

const WEB_POD = object("Pod", "web", {
  spec: {
    terminationGracePeriodSeconds: 0,
    securityContext: { runAsUser: 999 },
    containers: [
      {
        name: "web",
        image: "busybox:stable",
        command: ["sh", "-c", "echo hello >/data/index.html && exec httpd -f -p 8080 -h /data"],
        resources: { requests: { cpu: "16", memory: "64Gi" } },
        readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
        volumeMounts: [
          { name: "data", mountPath: "/data" },
          { name: "settings", mountPath: "/settings" },
        ],
      },
    ],
    volumes: [
      { name: "data", persistentVolumeClaim: { claimName: "data" } },
      { name: "settings", configMap: { name: "settings" } },
    ],
  },
});

/** The processes that share a PID namespace, as `readlink /proc/PID/ns/pid` names it. */
async function processesIn(namespace: string): Promise<string[]> {
  const pids = (await readdir("/proc")).filter((entry) => /^\d+$/.test(entry));
  const namespaces = await Promise.all(pids.map((pid) => readlink(`/proc/${pid}/ns/pid`).catch(() => "")));
  return pids.filter((_, index) => namespaces[index] === namespace);
}

afterAll(() => down({ name }));

describe("starting", () => {
  test("a sandbox that is killed halfway is reported, and two starts at once then give one working sandbox", async () => {
    const doomed = up({ name });
    await expect.poll(() => existsSync(join(state.logs, "kube-apiserver.log")), SLOWLY).toBe(true);
    process.kill(Number(livePid(state)), "SIGKILL");
    await expect(doomed).rejects.toThrow(`did not start. Its logs are in ${state.logs}`);
    expect(await isRunning({ name })).toBe(false);
    await expect(environment({ name })).rejects.toThrow(`HOLDFAST_SANDBOX=${name} holdfast sandbox up`);

    await Promise.all([up({ name }), up({ name })]);
    const pid = livePid(state);
    await up({ name });
    expect(livePid(state)).toBe(pid);
    expect(await isRunning({ name })).toBe(true);
    expect(await field("node/sandbox", ".status.nodeInfo.kubeletVersion")).toMatch(/^v1\.34\./);
  });
});

describe("a running sandbox", () => {
  beforeAll(async () => {
    await up({ name });
    const service = object("Service", "web", {
      spec: { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] },
    });
    await apply(claim("data", "1Gi"), settings("red"), service, WEB_POD);
    await kubectl("wait", "--for=condition=Ready", "--timeout=120s", "pod/web");
  });

  test("has its own API server and Pulumi backend, beside the sandbox that runs this test", async () => {
    const [own, other] = [await environment({ name }), await environment()];
    expect(own.PULUMI_BACKEND_URL).not.toBe(other.PULUMI_BACKEND_URL);
    const uid = async (kubeconfig: string) =>
      (await execa`kubectl --kubeconfig ${kubeconfig} get namespace default -o jsonpath={.metadata.uid}`).stdout;
    expect(await uid(own.KUBECONFIG)).not.toBe(await uid(other.KUBECONFIG));
  });

  test("listens on the loopback address only", async () => {
    const { port } = new URL(await kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server}"));
    const hexPort = Number(port).toString(16).toUpperCase().padStart(4, "0");
    const tables = await Promise.all(
      ["tcp", "tcp6"].map((table) => readFile(`/proc/net/${table}`, "utf8").catch(() => "")),
    );
    const listening = [...tables.join("").matchAll(new RegExp(`(\\w+):${hexPort} \\w+:0000 0A`, "g"))];
    expect(listening.map(([, address]) => address)).toEqual(["0100007F"]);
  });

  test("resolves and routes Services for pods, and carries exec and port-forward to the host", async () => {
    await expect
      .poll(() => kubectl("exec", "web", "--", "timeout", "3", "wget", "-qO-", "http://web.default"), SLOWLY)
      .toBe("hello");

    const forward = execa("kubectl", kubectlArgs("port-forward", "pod/web", ":8080"), { reject: false });
    onTestFinished(() => void forward.kill());
    const [line] = (await once(createInterface(forward.stdout), "line")) as [string];
    const response = await fetch(`http://${/127\.0\.0\.1:\d+/.exec(line)?.[0]}`);
    expect(await response.text()).toBe("hello\n");
  });

  test("runs commands inside its network, with the same kubeconfig, and gives their exit code", async () => {
    const script = "process.exit((await (await fetch('http://web.default.svc')).text()) === 'hello\\n' ? 42 : 1)";
    expect(await exec("node", ["--eval", script], { name, inside: true })).toBe(42);
    for (const inside of [true, false]) {
      expect(await exec("sh", ["-c", "kubectl get pod web >/dev/null"], { name, inside })).toBe(0);
    }
    expect(await exec("sh", ["-c", "kill $$"], { name })).toBe(143);
  });

  test("shows a changed ConfigMap to a pod within seconds", async () => {
    await apply(settings("green"));
    const colour = () => kubectl("exec", "web", "--", "cat", "/settings/colour");
    await expect.poll(colour, { timeout: 30_000, interval: 500 }).toBe("green");
  });

  test.for(["4.1.3", "4.2.5"])("has an image of RabbitMQ %s", async (version) => {
    const pod = `rabbitmq-${version.replaceAll(".", "-")}`;
    await kubectl(
      "run",
      pod,
      `--image=rabbitmq:${version}-management`,
      "--restart=Never",
      "--",
      "rabbitmqctl",
      "version",
    );
    await expect.poll(() => kubectl("logs", pod), SLOWLY).toBe(version);
  });

  test("expands a claim of the default class but not of `fixed`, and removes a deleted claim's folder", async () => {
    await apply(claim("data", "2Gi"), claim("rigid", "1Gi", "fixed"));
    await expect.poll(() => field("pvc/data", ".status.capacity.storage"), SLOWLY).toBe("2Gi");
    expect(await field("pvc/data", ".spec.storageClassName")).toBe("standard");

    await expect.poll(() => field("pvc/rigid", ".status.phase"), SLOWLY).toBe("Bound");
    await expect(apply(claim("rigid", "2Gi", "fixed"))).rejects.toThrow("must support resize");

    const folder = await field(`pv/${await field("pvc/rigid", ".spec.volumeName")}`, ".spec.hostPath.path");
    expect(existsSync(folder)).toBe(true);
    await kubectl("delete", "pvc/rigid");
    await expect.poll(() => existsSync(folder), SLOWLY).toBe(false);
  });

  test("leaves no process, mount, port or file behind when it is taken down", async () => {
    const namespace = await readlink(`/proc/${livePid(state)}/ns/pid`);
    const server = await kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server}");
    expect((await processesIn(namespace)).length).toBeGreaterThan(8);

    await down({ name });
    expect(await processesIn(namespace)).toEqual([]);
    expect(await readFile("/proc/mounts", "utf8")).not.toContain(state.folder);
    await expect(fetch(server)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });
    expect(existsSync(state.folder)).toBe(false);
    await expect(down({ name })).resolves.toBeUndefined();
  });
});
