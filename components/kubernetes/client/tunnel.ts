/** HTTP over a stream, such as that of `Cluster.forward`. */
import { Agent, type IncomingMessage, request, type RequestOptions } from "node:http";
import { isIP } from "node:net";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";

export interface Tunnel {
  open(): Promise<Duplex>;
  tls: boolean;
  /** Where no API server vouches for the other end: the name that its certificate must have, and who may sign it. */
  verify?: { host: string; ca?: string };
}

/** Keeps one tunnel open until it is destroyed. A tunnel lacks the socket methods that an agent calls between requests. */
export class TunnelAgent extends Agent {
  readonly #tunnel: Tunnel;

  constructor(tunnel: Tunnel) {
    super({ keepAlive: true, maxSockets: 1 });
    this.#tunnel = tunnel;
  }

  override createConnection(_options: unknown, done: (error: Error | null, stream: Duplex) => void): undefined {
    this.#open().then(
      (stream) => done(null, stream),
      (error: Error) => done(error, undefined as never),
    );
  }

  override keepSocketAlive(): boolean {
    return true;
  }

  async exchange(options: RequestOptions, body?: string): Promise<{ status: number; answer: string }> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ ...options, agent: this }, resolve)
        .on("error", reject)
        .end(body);
    });
    return { status: response.statusCode!, answer: await text(response) };
  }

  async #open(): Promise<Duplex> {
    // Requests hear of errors themselves. This is for the one that closing an idle tunnel raises.
    const stream = (await this.#tunnel.open()).on("error", () => {});
    if (!this.#tunnel.tls) return Object.assign(stream, { ref() {} });
    // The API server has vouched for the pod at the other end, whose certificate is for names that we do not use.
    const { verify } = this.#tunnel;
    const trust = verify
      ? { ...verify, servername: isIP(verify.host) ? undefined : verify.host }
      : { rejectUnauthorized: false };
    return connectTls({ socket: stream, ...trust }).once("close", () => stream.destroy());
  }
}
