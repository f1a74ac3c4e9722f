import type { Duplex } from "node:stream";
import { type HttpMethod, IsomorphicFetchHttpLibrary, type KubeConfig, RequestContext } from "#client";
import type { Connection } from "./connection.ts";
import { loadKubeconfig } from "./kubeconfig.ts";
import { type Exchange, RestApi } from "./rest.ts";
import { type Container, exec, type ExecOptions, type ExecResult, forward } from "./streams.ts";

/** An API server that a kubeconfig leads to, and the ways into its pods. */
export class Cluster extends RestApi {
  readonly server: string;
  readonly #config: KubeConfig;
  #dispatcher: ReturnType<RequestContext["getDispatcher"]>;

  constructor(connection: Connection) {
    super();
    this.#config = loadKubeconfig(connection);
    this.server = this.#config.getCurrentCluster()?.server.replace(/\/$/, "") ?? "";
  }

  exec(container: Container, command: string[], options?: ExecOptions): Promise<ExecResult> {
    return exec(this.#config, container, command, options);
  }

  /** One TCP connection to a pod's port, through the API server. */
  forward(pod: Omit<Container, "container">, port: number): Promise<Duplex> {
    return forward(this.#config, pod, port);
  }

  protected async exchange({ method, url, contentType, body, signal }: Exchange) {
    const request = new RequestContext(url.href, method as HttpMethod);
    request.setHeaderParam("Content-Type", contentType);
    if (body) request.setBody(body);
    await this.#config.applySecurityAuthentication(request);
    // The library makes a new connection pool for every request; keeping the first saves a TLS handshake each time.
    this.#dispatcher ??= request.getDispatcher();
    if (this.#dispatcher) request.setDispatcher(this.#dispatcher);
    request.setSignal(signal);
    const response = await new IsomorphicFetchHttpLibrary().send(request).toPromise();
    return { status: response.httpStatusCode, text: await response.body.text() };
  }
}
