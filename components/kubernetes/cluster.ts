import type { Duplex } from "node:stream";
import { type HttpMethod, IsomorphicFetchHttpLibrary, type KubeConfig, RequestContext } from "#client";
import { memoize } from "es-toolkit/function";
import pLimit from "p-limit";
import pRetry from "p-retry";
import type { Connection } from "./connection.ts";
import { absent, ApiError, reasonOf } from "./errors.ts";
import { HoldfastError } from "./findings.ts";
import { loadKubeconfig } from "./kubeconfig.ts";
import { FIELD_MANAGER } from "./marks.ts";
import { type KubeObject, type Live, type ObjectRef, refOf } from "./objects.ts";
import { type Container, exec, type ExecOptions, type ExecResult, forward } from "./streams.ts";

/** The field manager of what steps write themselves, which Pulumi's applies therefore leave in place. */
const STEP_MANAGER = "holdfast-step";
const REQUEST_TIMEOUT_MS = 15_000;

type Collection = Omit<ObjectRef, "name">;
interface ApiResource {
  name: string;
  kind: string;
  namespaced: boolean;
}
interface Request {
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
}

/**
 * One API server, spoken to in plain JSON. The library's typed clients would drop the fields that their models
 * lack, and an object that is read and written back must lose nothing.
 */
export class Cluster {
  readonly server: string;
  readonly #config: KubeConfig;
  readonly #limit = pLimit(16);
  #dispatcher: ReturnType<RequestContext["getDispatcher"]>;

  constructor(connection: Connection) {
    this.#config = loadKubeconfig(connection);
    this.server = this.#config.getCurrentCluster()?.server.replace(/\/$/, "") ?? "";
  }

  /** Fails unless the server answers and accepts our credentials. */
  async reach(): Promise<void> {
    await this.#resourcesOf("v1");
  }

  async resourceOf({ apiVersion, kind }: Collection): Promise<ApiResource | undefined> {
    const resources = await this.#resourcesOf(apiVersion);
    return resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
  }

  async get<Body = unknown>(ref: ObjectRef): Promise<Live<Body> | undefined> {
    return this.#at<Live<Body>>("GET", ref).catch(absent);
  }

  /** Without a namespace, lists across all of them. */
  async list<Body = unknown>(collection: Collection, labels: Record<string, string> = {}): Promise<Live<Body>[]> {
    const labelSelector = Object.entries(labels)
      .map((pair) => pair.join("="))
      .join(",");
    const list = await this.#at<{ items: Live<Body>[] }>("GET", collection, { query: { labelSelector } }).catch(absent);
    // The items of a list of a built-in kind do not repeat it.
    return (list?.items ?? []).map((item) => ({ ...item, apiVersion: collection.apiVersion, kind: collection.kind }));
  }

  /** A server-side apply, exactly as Pulumi's provider sends it. */
  apply<Body = unknown>(object: KubeObject, { dryRun = false } = {}): Promise<Live<Body>> {
    const query = { fieldManager: FIELD_MANAGER, force: "true", dryRun: dryRun ? "All" : undefined };
    return this.#at("PATCH", refOf(object), { query, body: object, contentType: "application/apply-patch+yaml" });
  }

  create<Body = unknown>(object: KubeObject, { dryRun = false } = {}): Promise<Live<Body>> {
    const { apiVersion, kind, namespace } = refOf(object);
    const query = { fieldManager: STEP_MANAGER, dryRun: dryRun ? "All" : undefined };
    return this.#at("POST", { apiVersion, kind, namespace }, { query, body: object });
  }

  /** What the server would make of `object` as a whole replacement, defaults included. Changes nothing. */
  tryReplacing<Body = unknown>(object: KubeObject): Promise<Live<Body>> {
    return this.#at("PUT", refOf(object), { query: { dryRun: "All" }, body: object });
  }

  /** A JSON merge patch: `null` removes a key, and a list is replaced whole. */
  async patch(ref: ObjectRef, patch: object): Promise<void> {
    const query = { fieldManager: STEP_MANAGER };
    await this.#at("PATCH", ref, { query, body: patch, contentType: "application/merge-patch+json" });
  }

  /** Deleting what is already gone succeeds. */
  async delete(ref: ObjectRef, propagationPolicy: "Background" | "Orphan" = "Background"): Promise<void> {
    await this.#at("DELETE", ref, { body: { propagationPolicy } }).catch(absent);
  }

  exec(container: Container, command: string[], options?: ExecOptions): Promise<ExecResult> {
    return exec(this.#config, container, command, options);
  }

  /** One TCP connection to a pod's port, through the API server. */
  forward(pod: Omit<Container, "container">, port: number): Promise<Duplex> {
    return forward(this.#config, pod, port);
  }

  readonly #resourcesOf = memoize(async (apiVersion: string): Promise<ApiResource[]> => {
    const list = await this.#send<{ resources: ApiResource[] }>("GET", prefixOf(apiVersion)).catch(absent);
    return list?.resources ?? [];
  });

  async #at<T>(method: `${HttpMethod}`, target: Collection & { name?: string }, request?: Request): Promise<T> {
    const resource = await this.resourceOf(target);
    if (!resource) throw new ApiError(404, `The cluster does not serve ${target.kind} in ${target.apiVersion}.`);
    const scope = resource.namespaced && target.namespace ? ["namespaces", target.namespace] : [];
    const segments = [...scope, resource.name, ...(target.name ? [target.name] : [])].map(encodeURIComponent);
    return this.#send(method, [prefixOf(target.apiVersion), ...segments].join("/"), request);
  }

  #send<T>(method: `${HttpMethod}`, path: string, request: Request = {}): Promise<T> {
    return pRetry(() => this.#limit(() => this.#sendOnce<T>(method, path, request)), {
      retries: 3,
      minTimeout: 250,
      shouldRetry: ({ error }) => error instanceof ApiError && (error.status === 429 || error.status === 503),
    });
  }

  async #sendOnce<T>(method: `${HttpMethod}`, path: string, { query = {}, body, contentType }: Request): Promise<T> {
    let status: number, text: string;
    try {
      const request = new RequestContext(this.server + path, method as HttpMethod);
      for (const [key, value] of Object.entries(query)) if (value) request.setQueryParam(key, value);
      request.setHeaderParam("Content-Type", contentType ?? "application/json");
      if (body) request.setBody(JSON.stringify(body));
      await this.#config.applySecurityAuthentication(request);
      // The library makes a new connection pool for every request; keeping the first saves a TLS handshake each time.
      this.#dispatcher ??= request.getDispatcher();
      if (this.#dispatcher) request.setDispatcher(this.#dispatcher);
      request.setSignal(AbortSignal.timeout(REQUEST_TIMEOUT_MS));
      const response = await new IsomorphicFetchHttpLibrary().send(request).toPromise();
      [status, text] = [response.httpStatusCode, await response.body.text()];
    } catch (error) {
      throw new HoldfastError(`The API server at ${this.server} cannot be reached (${reasonOf(error)}).`);
    }
    if (status < 300) return JSON.parse(text) as T;
    const said = text.startsWith("{") ? (JSON.parse(text) as { message?: string }).message : text.trim();
    throw new ApiError(status, `The API server answered ${status}: ${said}.`);
  }
}

function prefixOf(apiVersion: string): string {
  return `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}`;
}
