import { type AddressInfo, createServer, type Socket } from "node:net";
import { type handleUnaryCall, Server, ServerCredentials, type ServiceDefinition, status } from "@grpc/grpc-js";
import { mapValues } from "es-toolkit";

export const CHANNEL_OPTIONS = { "grpc.max_receive_message_length": 400 * 1024 ** 2 };
const PARENT_CHECK_MS = 200;

/** `abandoned` aborts when the engine gives the call up. */
type Handler = (request: never, abandoned: AbortSignal) => Promise<unknown>;

/** The engine passes its own address last. */
export const engineAddress = process.argv.at(-1) ?? "";

/**
 * Serves as a Pulumi plugin: a gRPC server that prints its port. The engine has a fallback for the methods left out.
 * The process exits, running its `exit` listeners, when it is told to or its parent dies.
 */
export function servePlugin(
  service: unknown,
  handlers: Record<string, Handler>,
  { firstConnection }: { firstConnection?: (socket: Socket) => void } = {},
): void {
  const server = new Server(CHANNEL_OPTIONS);
  server.addService(service as ServiceDefinition, mapValues(handlers, unary));
  const { injectConnection } = server.createConnectionInjector(ServerCredentials.createInsecure());
  let accept = firstConnection ?? injectConnection;
  const listener = createServer({ noDelay: true }, (socket) => {
    accept(socket);
    accept = injectConnection;
  });
  listener.listen(0, "127.0.0.1", () => process.stdout.write(`${(listener.address() as AddressInfo).port}\n`));

  const parent = process.ppid;
  setInterval(() => {
    if (process.ppid !== parent) process.exit(1);
  }, PARENT_CHECK_MS);
  process.stdout.on("error", () => process.exit(1));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));
}

function unary(handler: Handler): handleUnaryCall<unknown, unknown> {
  return (call, reply) => {
    const abandoned = new AbortController();
    call.once("cancelled", () => abandoned.abort());
    handler(call.request as never, abandoned.signal).then(
      (response) => reply(null, response),
      (error: unknown) => reply({ code: status.UNKNOWN, details: error instanceof Error ? error.message : `${error}` }),
    );
  };
}
