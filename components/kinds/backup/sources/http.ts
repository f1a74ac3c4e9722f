import http, { type IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";

/** `fetch` cannot be told which certificate to trust. */
export function send(url: URL, options: RequestOptions, body?: string): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    (url.protocol === "https:" ? https : http)
      .request(url, { agent: false, ...options }, resolve)
      .on("error", reject)
      .end(body);
  });
}
