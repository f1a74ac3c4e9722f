import { connect, type Server } from "node:net";
import { pipeline } from "node:stream";

/** Joins each connection to a port on this network's loopback. Bytes pass unread, so TLS and WebSockets do too. */
export function relay(server: Server, port: number): void {
  server.on("connection", (client) => {
    client.allowHalfOpen = true;
    const upstream = connect({ host: "127.0.0.1", port, noDelay: true, allowHalfOpen: true });
    pipeline(client.setNoDelay(), upstream, client, () => {}); // A failure closes both ends, which tells both peers.
  });
}
