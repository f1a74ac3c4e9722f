/** Stands between a client and the sandbox's real API server, and can spoil its watches and its answers. */
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { request, type ServerResponse } from "node:http";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { execa } from "execa";
import type { TestProject } from "./project.ts";
import { listen } from "./service.ts";

const EXPIRED = {
  type: "ERROR",
  object: {
    kind: "Status",
    apiVersion: "v1",
    status: "Failure",
    message: "too old resource version",
    reason: "Expired",
    code: 410,
  },
};

export type ApiProxy = Awaited<ReturnType<typeof startApiProxy>>;

export async function startApiProxy(project: TestProject) {
  const upstream = execa("kubectl", ["proxy", "--port=0"], { reject: false });
  project.cleanUps.push(async () => upstream.kill());
  const [line] = (await once(createInterface({ input: upstream.stdout }), "line")) as [string];
  const watches = new Set<ServerResponse>();
  const withheld = new Map<string, { written(): void; released: Promise<void> }>();
  const proxy = {
    kubeconfig: join(project.root, "proxy.kubeconfig"),
    /**
     * `expired` answers each watch once as the server does for a version that it has forgotten. `stalled` answers everything but
     * the request for the OpenAPI document, on which a pass then hangs for over a minute.
     */
    mode: "open" as "open" | "cut" | "expired" | "stalled",
    /** Watches wait for this before they are passed on. */
    gate: Promise.resolve(),
    expired: new Set<string>(),
    endWatches(how: "end" | "destroy") {
      for (const response of watches) response[how]();
    },
    /** The next real write of an object with this name is carried out, but not answered until `release`. */
    withholdAnswer(name: string) {
      const [written, released] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
      withheld.set(name, { written: written.resolve, released: released.promise });
      return { written: written.promise, release: released.resolve };
    },
  };

  const server = await listen(project, async (incoming, response) => {
    const url = new URL(incoming.url!, `http://${line.split(" ").at(-1)}`);
    const isWatch = url.searchParams.has("watch");
    if (proxy.mode === "cut") return void response.destroy();
    if (proxy.mode === "stalled" && url.pathname.startsWith("/openapi")) return void watches.add(response);
    const name = incoming.method === "PATCH" && !url.searchParams.has("dryRun") ? basename(url.pathname) : "";
    const hold = withheld.get(name);
    withheld.delete(name);
    if (isWatch) await proxy.gate;
    if (isWatch && proxy.mode === "expired" && !proxy.expired.has(url.pathname)) {
      proxy.expired.add(url.pathname);
      return void response.end(`${JSON.stringify(EXPIRED)}\n`);
    }
    const outgoing = request(url, { method: incoming.method, headers: incoming.headers }, async (answer) => {
      hold?.written();
      if (hold) await hold.released;
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      if (isWatch) watches.add(response);
      answer.on("data", (chunk: Buffer) => {
        if (!response.writableEnded) response.write(chunk);
      });
      answer.on("close", () => response.end());
    });
    response.on("close", () => (watches.delete(response), outgoing.destroy()));
    incoming.pipe(outgoing).on("error", () => response.destroy());
  });
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "proxy", cluster: { server, "insecure-skip-tls-verify": true } }],
    users: [{ name: "proxy", user: {} }],
    contexts: [{ name: "proxy", context: { cluster: "proxy", user: "proxy" } }],
  };
  await writeFile(proxy.kubeconfig, JSON.stringify(config));
  return proxy;
}
