import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { pipeline } from "node:stream/promises";
import { connect } from "amqplib";
import type { Cluster } from "../components/core/cluster.ts";
import { HoldfastError } from "../components/core/findings.ts";
import type { NamespacedName } from "../components/core/objects.ts";
import { valuesOf } from "../components/core/secrets.ts";
import { listPods, refsOf } from "../components/kinds/rabbitmq/api.ts";

const QUEUE = "holdfast-hello";

/** Publishes on a cluster's first node and gives what its last node delivers. */
export async function roundTrip(cluster: Cluster, rabbitmqName: NamespacedName): Promise<string> {
  const { username, password } = valuesOf(await cluster.get(refsOf(rabbitmqName).defaultUser));
  const pods = (await listPods(cluster, rabbitmqName)).map(({ metadata }) => metadata.name);

  async function open(pod: string) {
    const tunnel = await cluster.forward({ namespace: rabbitmqName.namespace, pod }, 5672);
    const server = createServer((socket) => void pipeline(socket, tunnel, socket).catch(() => {}));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = server.address() as AddressInfo;
    const connection = await connect({ hostname: "127.0.0.1", port, username, password });
    const close = () => connection.close().finally(() => server.close());
    return { channel: await connection.createConfirmChannel(), [Symbol.asyncDispose]: close };
  }

  await using sender = await open(pods[0]!);
  await using receiver = await open(pods.at(-1)!);
  await sender.channel.assertQueue(QUEUE, { durable: true, arguments: { "x-queue-type": "quorum" } });
  sender.channel.sendToQueue(QUEUE, Buffer.from(`hello from ${pods[0]}`), { persistent: true });
  await sender.channel.waitForConfirms();
  const message = await receiver.channel.get(QUEUE, { noAck: true });
  await sender.channel.deleteQueue(QUEUE);
  if (!message) throw new HoldfastError("The message was confirmed, but did not arrive.");
  return message.content.toString();
}
