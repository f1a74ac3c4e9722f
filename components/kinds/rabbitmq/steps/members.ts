/** Adds and removes the members of quorum queues and streams. */
import { z } from "zod";
import { HoldfastError } from "../../../core/findings.ts";
import type { Step } from "../../../core/procedure.ts";
import { type Broker, labelOfQueue, podOfNode, type QueueInfo } from "../broker.ts";

const isReplicated = ({ type }: QueueInfo) => type === "quorum" || type === "stream";

function change(broker: Broker, queue: QueueInfo, verb: "add" | "delete", node: string, step: Step): Promise<string> {
  const command =
    queue.type === "stream" ? ["rabbitmq-streams", `${verb}_replica`] : ["rabbitmq-queues", `${verb}_member`];
  return broker.run([...command, `--vhost=${queue.vhost}`, "--", queue.name, node], { timeoutMs: step.remainingMs() });
}

/** Gives every replicated queue a member on each of `nodes`. */
export async function growOnto(broker: Broker, nodes: string[], step: Step): Promise<void> {
  const queues = (await broker.queues()).filter(isReplicated);
  for (const node of nodes) {
    const lacking = queues.filter((queue) => !queue.nodes.includes(node));
    if (lacking.length === 0) continue;
    await broker.run(["rabbitmq-queues", "grow", node, "all"], { timeoutMs: step.remainingMs() });
    for (const stream of lacking.filter(({ type }) => type === "stream"))
      await change(broker, stream, "add", node, step);
    step.did(`grew ${lacking.length} queue(s) onto ${podOfNode(node)}`);
  }
  // `grow` lists a queue that it failed on, and still exits with 0.
  const left = (await broker.queues()).find(
    (queue) => isReplicated(queue) && nodes.some((node) => !queue.nodes.includes(node)),
  );
  if (left)
    throw new HoldfastError(
      `Queue ${labelOfQueue(left)} did not get a member on every node. The next pass tries again.`,
    );
}

/**
 * Takes `node` out of every replicated queue. A queue first gets a member on one of `staying`, if one is free, and
 * that member has caught up before the old one goes, so the number of copies never dips.
 */
export async function moveOff(broker: Broker, node: string, staying: string[], step: Step): Promise<void> {
  const all = (await broker.queues()).filter(isReplicated);
  const load = new Map(staying.map((each) => [each, all.filter(({ nodes }) => nodes.includes(each)).length]));
  for (const queue of all.filter(({ nodes }) => nodes.includes(node))) {
    const [free] = staying
      .filter((each) => !queue.nodes.includes(each))
      .toSorted((a, b) => load.get(a)! - load.get(b)!);
    if (free) {
      await change(broker, queue, "add", free, step);
      load.set(free, load.get(free)! + 1);
      step.did(`gave queue ${labelOfQueue(queue)} a member on ${podOfNode(free)}`);
    }
    await catchUp(broker, queue, node, step);
    await change(broker, queue, "delete", node, step);
    step.did(`took ${podOfNode(node)} out of queue ${labelOfQueue(queue)}`);
  }
}

const position = z.number().catch(-Infinity);
const quorumStatus = z.array(z.object({ "Node Name": z.string(), "Last Written": position }));
const streamStatus = z.array(z.object({ node: z.string(), offset: position }));

/** Waits until every other member has all that any member had when the wait began. */
async function catchUp(broker: Broker, queue: QueueInfo, leaving: string, step: Step): Promise<void> {
  async function positions(): Promise<{ node: string; offset: number }[]> {
    const vhost = `--vhost=${queue.vhost}`;
    if (queue.type === "stream")
      return broker.query(streamStatus, ["rabbitmq-streams", "stream_status", vhost], [queue.name]);
    const members = await broker.query(quorumStatus, ["rabbitmq-queues", "quorum_status", vhost], [queue.name]);
    return members.map((member) => ({ node: member["Node Name"], offset: member["Last Written"] }));
  }
  let goal: number | undefined;
  await step.waitFor(async () => {
    const members = await positions();
    goal ??= Math.max(-1, ...members.map(({ offset }) => offset));
    const behind = members.find(({ node, offset }) => node !== leaving && offset < goal!);
    return behind && `${podOfNode(behind.node)} is catching up on queue ${labelOfQueue(queue)}`;
  });
}
