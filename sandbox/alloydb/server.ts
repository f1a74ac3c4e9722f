/** A fake of AlloyDB's REST API. Any project exists, and any bearer token is good. */
import { createServer, type IncomingMessage, type Server } from "node:http";
import { text } from "node:stream/consumers";
import { memoize } from "es-toolkit/function";
import type { JsonObject } from "../../components/kubernetes/schema/values.ts";
import { Project, Refusal, type Request } from "./project.ts";

const LOGGED_REQUESTS = 20_000;

export interface Logged extends Request {
  status: number;
}

/** `/sandbox/projects/P` gives the project's requests and what it stores. A PATCH there sets its switches. */
export function fakeAlloyDb(): Server {
  const projectOf = memoize((_id: string) => ({ project: new Project(), requests: [] as Logged[] }));

  async function answer(incoming: IncomingMessage): Promise<unknown> {
    const url = new URL(incoming.url ?? "", "http://alloydb");
    const [, version, path, id = ""] = /^\/(\w+)\/(projects\/([^/]+).*)$/.exec(decodeURIComponent(url.pathname)) ?? [];
    if (!path) throw new Refusal(400, "INVALID_ARGUMENT", "The request was invalid: it names no project");
    const body = (JSON.parse((await text(incoming)) || "{}") ?? {}) as JsonObject;
    const { project, requests } = projectOf(id);
    if (version === "sandbox")
      return { switches: Object.assign(project.switches, body), requests, stored: Object.fromEntries(project.stored) };
    if (!/^Bearer \S/.test(incoming.headers.authorization ?? ""))
      throw new Refusal(401, "UNAUTHENTICATED", "Request is missing a token");

    const logged = {
      method: incoming.method ?? "",
      path,
      query: Object.fromEntries(url.searchParams),
      body,
      status: 200,
    };
    if (requests.push(logged) > LOGGED_REQUESTS) requests.shift();
    try {
      return project.answer(structuredClone(logged));
    } catch (error) {
      logged.status = error instanceof Refusal ? error.code : 400;
      throw error;
    }
  }

  return createServer((incoming, response) => {
    const reply = (status: number, value: unknown) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    answer(incoming).then(
      (value) => reply(200, value),
      // The provider would retry a 500 for two hours.
      ({ code, status = "INVALID_ARGUMENT", message }: Partial<Refusal>) => {
        const known = typeof code === "number" ? code : 400;
        reply(known, { error: { code: known, message, status } });
      },
    );
  });
}
