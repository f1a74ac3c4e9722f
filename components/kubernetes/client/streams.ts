/** The two ways into a pod, both through the API server. */
import { Duplex, PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { Exec, type KubeConfig, PortForward, type V1Status } from "#client";
import { withTimeout } from "es-toolkit/promise";
import type { Container, ExecOptions, ExecResult } from "../../core/cluster.ts";
import { reasonOf } from "../../core/errors.ts";
import { HoldfastError } from "../../core/findings.ts";

export async function exec(
  config: KubeConfig,
  { namespace, pod, container }: Container,
  command: string[],
  { stdin, timeoutMs = 60_000 }: ExecOptions = {},
): Promise<ExecResult> {
  const [input, out, err] = [stdin === undefined ? null : new PassThrough(), new PassThrough(), new PassThrough()];
  input?.write(stdin);
  const output = Promise.all([text(out), text(err)]);
  const ended = Promise.withResolvers<V1Status | undefined>();
  const opening = new Exec(config).exec(namespace, pod, container, command, out, err, input, false, ended.resolve);
  try {
    const status = await withTimeout(async () => {
      (await opening).once("close", () => ended.resolve(undefined));
      return ended.promise;
    }, timeoutMs);
    const exit = status?.details?.causes?.find((cause) => cause.reason === "ExitCode");
    if (status?.status !== "Success" && !exit) throw new Error(status?.message ?? "the connection closed");
    const [stdout, stderr] = await output;
    return { code: Number(exit?.message ?? 0), stdout, stderr };
  } catch (error) {
    throw new HoldfastError(`${command[0]} could not be run in pod ${namespace}/${pod} (${reasonOf(error)}).`);
  } finally {
    void opening.then((socket) => socket.terminate()).catch(() => {});
  }
}

export async function forward(
  config: KubeConfig,
  { namespace, pod }: Omit<Container, "container">,
  port: number,
): Promise<Duplex> {
  const [readable, writable] = [new PassThrough(), new PassThrough()];
  const opened = await new PortForward(config)
    .portForward(namespace, pod, [port], readable, null, writable)
    .catch((error: unknown) => {
      throw new HoldfastError(`Port ${port} of pod ${namespace}/${pod} cannot be reached (${reasonOf(error)}).`);
    });
  const socket = typeof opened === "function" ? opened() : opened;
  socket?.once("close", () => readable.end());
  return Duplex.from({ readable, writable }).once("close", () => socket?.terminate());
}
