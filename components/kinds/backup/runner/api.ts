import { readFile } from "node:fs/promises";
import { type Exchange, RestApi } from "../../../kubernetes/client/rest.ts";
import { PATHS } from "../runner-config.ts";

/** The API server of the cluster that this pod is in. `NODE_EXTRA_CA_CERTS` has `fetch` trust it. */
export class InCluster extends RestApi {
  readonly server: string;

  constructor() {
    super();
    const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port } = process.env;
    this.server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
  }

  protected async exchange({ method, url, contentType, body, signal }: Exchange) {
    // The kubelet renews the token.
    const authorization = `Bearer ${await readFile(`${PATHS.account}/token`, "utf8")}`;
    const response = await fetch(url, {
      method,
      body,
      signal,
      headers: { authorization, "content-type": contentType },
    });
    return { status: response.status, text: await response.text() };
  }
}
