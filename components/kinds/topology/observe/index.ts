/** What a broker holds and who uses it. One observer asks each question once, so a second look takes a new one. */
import { memoize, once } from "es-toolkit/function";
import { z } from "zod";
import { unanswered } from "../../../core/errors.ts";
import { HoldfastError } from "../../../core/findings.ts";
import type { Broker } from "../../rabbitmq/api.ts";
import { type BindingAddress, type NamedAddress, path, pathOf } from "../address.ts";
import type { Permissions } from "../guards/access.ts";
import type { Landscape, Policy, Target } from "../guards/policies/predict.ts";
import type { Api } from "./management.ts";

/** The longest that the broker keeps a queue's statistics by default. */
const RECENT_S = 3_600;

const amount = z.number().optional().catch(undefined);
const loadSchema = z.object({
  name: z.string(),
  type: z.string(),
  messages: amount,
  message_bytes: amount,
  consumers: amount,
});

/** A count is missing when the queue did not give it. */
export interface Load {
  type?: string;
  messages?: number;
  bytes?: number;
  consumers?: number;
}

/** How messages move through one vhost. */
export interface Routes {
  landscape: Landscape;
  bindings: BindingAddress[];
  loads: ReadonlyMap<string, Load>;
}

export interface Traffic {
  /** Messages published in the last hour. Missing when the broker keeps no statistics. */
  recent?: number;
  ongoing: boolean;
}

export interface Client {
  user: string;
  vhost: string;
}

type Listed = Omit<Target, "kind">;
type ListedPolicy = Omit<Policy, "applyTo"> & { "apply-to": string };

interface ListedBinding {
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Record<string, unknown>;
}

interface Counter {
  rate: number;
  /** The newest first. */
  samples?: { sample: number }[];
}

export class Observer {
  /** Something was read that the broker updates only every five seconds. */
  lagging = false;
  readonly api: Api;
  readonly #broker?: Pick<Broker, "query">;

  constructor({ api, broker }: { api: Api; broker?: Pick<Broker, "query"> }) {
    this.api = api;
    this.#broker = broker;
  }

  /** In the order of their names. The default exchange takes no policy and no binding, and is left out. */
  readonly targets = memoize(async (vhost: string): Promise<Target[]> => {
    const list = async (kind: Target["kind"]) =>
      (await this.#list<Listed>(`${path(`${kind}s`, vhost)}?disable_stats=true`))
        .flatMap(({ name, type, arguments: table }) => (name ? { kind, name, type, arguments: table } : []))
        .toSorted((a, b) => (a.name < b.name ? -1 : 1));
    return [...(await list("queue")), ...(await list("exchange"))];
  });

  readonly landscape = memoize(async (vhost: string): Promise<Landscape> => {
    const list = async (collection: string) =>
      (await this.#list<ListedPolicy>(path(collection, vhost))).map(
        ({ name, pattern, "apply-to": applyTo, priority, definition }) => ({
          name,
          pattern,
          applyTo,
          priority,
          definition,
        }),
      );
    const [policies, operatorPolicies] = [await list("policies"), await list("operator-policies")];
    return { targets: await this.targets(vhost), policies, operatorPolicies };
  });

  readonly bindings = memoize(async (vhost: string): Promise<BindingAddress[]> => {
    const listed = await this.#list<ListedBinding>(path("bindings", vhost));
    return listed
      .filter(({ source }) => source !== "")
      .map(({ source, destination, destination_type: destinationType, routing_key: routingKey, arguments: table }) => {
        return { type: "binding", vhost, source, destinationType, destination, routingKey, arguments: table };
      });
  });

  async routes(vhost: string): Promise<Routes> {
    return {
      landscape: await this.landscape(vhost),
      bindings: await this.bindings(vhost),
      loads: await this.loads(vhost),
    };
  }

  /** By queue. The command line counts a classic queue exactly, where the management API lags. */
  readonly loads = memoize(async (vhost: string): Promise<Map<string, Load>> => {
    const command = ["rabbitmqctl", "list_queues", `--vhost=${vhost}`];
    const columns = Object.keys(loadSchema.shape);
    const listing =
      this.#broker?.query(z.array(loadSchema), command, columns) ??
      this.#list(`${path("queues", vhost)}?columns=${columns.join()}`).then((all) => z.array(loadSchema).parse(all));
    const queues = (await listing.catch(unanswered)) ?? [];
    this.lagging ||= queues.some(({ type }) => !this.#broker || type !== "classic");
    return new Map(queues.map(({ name, message_bytes: bytes, ...load }) => [name, { ...load, bytes }]));
  });

  async traffic(vhost: string, { kind, name }: Pick<Target, "kind" | "name">): Promise<Traffic> {
    this.lagging = true;
    if (!(await this.#overview()).message_stats) return { ongoing: false };
    const key = kind === "queue" ? "publish" : "publish_in";
    const read = async (query = "") => {
      const live = await this.api.get<{ message_stats?: Record<string, unknown> }>(
        path(`${kind}s`, vhost, name) + query,
      );
      const { [key]: total = 0, [`${key}_details`]: details } = live?.message_stats ?? {};
      return { total: Number(total), ...(details as Counter | undefined) };
    };
    const { total, rate = 0 } = await read();
    // With a range, the answer ends at the last whole minute, so it gives only the count to start from.
    const { samples = [] } = total > 0 ? await read(`?msg_rates_age=${RECENT_S}&msg_rates_incr=60`) : {};
    const start = samples.at(-1)?.sample ?? 0;
    return { recent: start > total ? total : total - start, ongoing: rate > 0 };
  }

  /** One for each open connection, of any protocol. */
  readonly connections = once(() => this.#required<Client[]>("/connections?disable_stats=true"));

  /** The user of each open channel. */
  readonly channels = once(async (): Promise<string[]> => {
    const schema = z.array(z.object({ user: z.string() }));
    const listing = this.#broker?.query(schema, ["rabbitmqctl", "list_channels"], ["user"]);
    return (await (listing ?? this.#required<{ user: string }[]>("/channels"))).map(({ user }) => user);
  });

  readonly permissions = once(() => this.#required<(Client & Permissions)[]>("/permissions"));

  /** Shovels, federation upstreams and whatever else plugins keep in a vhost. */
  async parameters(vhost: string): Promise<string[]> {
    const all = await this.#required<{ vhost: string; component: string; name: string }[]>("/parameters");
    return all.flatMap((each) =>
      each.vhost === vhost && !/^(vhost-limits|(operator_)?policy)$/.test(each.component)
        ? `${each.component} ${each.name}`
        : [],
    );
  }

  /** Of a shovel or an upstream. */
  async parameter(address: NamedAddress): Promise<Record<string, unknown>> {
    return (await this.api.get<{ value: Record<string, unknown> }>(pathOf(address)))?.value ?? {};
  }

  /** The same by whichever way its brokers are reached. Nothing if the user may not read it. */
  readonly clusterId = once(async () => {
    const found = await this.api.get<{ value: unknown }>("/global-parameters/internal_cluster_id").catch(unanswered);
    return found && String(found.value);
  });

  async tagsOf(user: string): Promise<string[]> {
    return (await this.api.get<{ tags: string[] }>(path("users", user)))?.tags ?? [];
  }

  /** What a quorum queue has unless it is told otherwise. */
  async deliveryLimit(): Promise<number> {
    return (await this.#overview()).rabbitmq_version.startsWith("3.") ? -1 : 20;
  }

  readonly #overview = once(() => this.#required<{ rabbitmq_version: string; message_stats?: object }>("/overview"));

  /** A vhost that is yet to be made holds nothing. */
  async #list<Item>(at: string): Promise<Item[]> {
    return (await this.api.get<Item[]>(at)) ?? [];
  }

  async #required<Body>(at: string): Promise<Body> {
    const body = await this.api.get<Body>(at);
    if (body === undefined) throw new HoldfastError(`The broker's management API has no ${at}.`);
    return body;
  }
}
