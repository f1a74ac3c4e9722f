/** The applications on the two brokers. They know only the names and logins that they were first given. */
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type ConfirmChannel, connect } from "amqplib";
import pRetry from "p-retry";
import type { Login } from "./look.ts";

const FIRST_MESSAGES = 50;
const RESTART_MS = 120_000;

export class Client {
  /** By queue, the messages that the broker has confirmed. */
  readonly #confirmed: Map<string, number>;
  readonly #address: Login & { hostname: string; vhost: string };
  readonly #stopped = new AbortController();

  constructor(hostname: string, vhost: string, login: Login, queues: string[]) {
    this.#address = { hostname, vhost, ...login };
    this.#confirmed = new Map(queues.map((queue) => [queue, 0]));
  }

  get messages(): number {
    return [...this.#confirmed.values()].reduce((sum, count) => sum + count);
  }

  /** A broker may be restarting. One that answers, and turns the client away, has given its answer. */
  async #session<Result>(use: (channel: ConfirmChannel) => Promise<Result>): Promise<Result> {
    const connection = await pRetry(() => connect(this.#address, { timeout: 10_000, noDelay: true }), {
      retries: Infinity,
      maxRetryTime: RESTART_MS,
      minTimeout: 250,
      factor: 1,
      signal: this.#stopped.signal,
      shouldRetry: ({ error }) => !/ACCESS.REFUSED|NOT.ALLOWED|ConnectionClose/.test(error.message),
    });
    connection.on("error", () => {});
    try {
      const channel = await connection.createConfirmChannel();
      const refused = once(channel, "error").then(([error]) => Promise.reject(error as Error));
      return await Promise.race([refused, use(channel)]);
    } finally {
      await connection.close().catch(() => {});
    }
  }

  async #send(channel: ConfirmChannel, exchange: string, key: string, count = 1): Promise<void> {
    for (let sent = 0; sent < count; sent++) channel.publish(exchange, key, Buffer.from("order"), { persistent: true });
    await channel.waitForConfirms();
  }

  fill(): Promise<void> {
    return this.#session(async (channel) => {
      for (const queue of this.#confirmed.keys()) {
        await this.#send(channel, "", queue, FIRST_MESSAGES);
        this.#confirmed.set(queue, FIRST_MESSAGES);
      }
    });
  }

  /** Keeps a queue in use, and empty. */
  async consume(queue: string): Promise<void> {
    while (!this.#stopped.signal.aborted) {
      await this.#session(async (channel) => {
        await channel.consume(queue, () => {}, { noAck: true });
        await once(channel, "close", { signal: this.#stopped.signal });
      }).catch(() => sleep(250));
    }
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** Gives what is wrong, if anything. */
  #attempt(what: string, act: (channel: ConfirmChannel) => Promise<unknown>): Promise<string[]> {
    return this.#session(act).then(
      () => [],
      ({ message }: Error) => [`${what}: ${message}`],
    );
  }

  /** A quorum queue's count follows its log a moment later. */
  async #expectCount(channel: ConfirmChannel, queue: string, expected: number): Promise<void> {
    let count = 0;
    for (let tries = 0; tries < 40; tries++, await sleep(250)) {
      count = (await channel.checkQueue(queue)).messageCount;
      if (count >= expected) return;
    }
    throw new Error(`${queue} has ${count} of its ${expected} messages`);
  }

  logIn(): Promise<string[]> {
    const { username, vhost, hostname } = this.#address;
    return this.#attempt(`${username} cannot log in to ${vhost} on ${hostname}`, async () => {});
  }

  async count(...alsoEmpty: string[]): Promise<string[]> {
    const counts = [...this.#confirmed, ...alsoEmpty.map((queue) => [queue, 0] as const)];
    const attempts = counts.map(([queue, expected]) =>
      this.#attempt("a queue or its messages are lost", (channel) => this.#expectCount(channel, queue, expected)),
    );
    return (await Promise.all(attempts)).flat();
  }

  #arrives(what: string, queue: string, act: (channel: ConfirmChannel) => Promise<void>): Promise<string[]> {
    return this.#attempt(what, async (channel) => {
      const expected = this.#confirmed.get(queue)! + 1;
      await act(channel);
      await this.#expectCount(channel, queue, expected);
      this.#confirmed.set(queue, expected);
    });
  }

  route(exchange: string, key: string, queue: string): Promise<string[]> {
    return this.#arrives(`${exchange} no longer routes to ${queue}`, queue, (channel) =>
      this.#send(channel, exchange, key),
    );
  }

  /** Adds one message and rejects another, so the first queue keeps its length. */
  deadLetter(from: string, to: string): Promise<string[]> {
    return this.#arrives(`what ${from} rejects no longer reaches ${to}`, to, async (channel) => {
      await this.#send(channel, "", from);
      const message = await channel.get(from);
      if (message) channel.reject(message, false);
    });
  }
}
