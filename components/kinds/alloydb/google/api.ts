/** AlloyDB's REST API, for what Pulumi's provider does not do: reading before a write, health, passwords and backups. */
import { setTimeout as sleep } from "node:timers/promises";
import { memoize, once } from "es-toolkit/function";
import pLimit from "p-limit";
import pRetry from "p-retry";
import { absent, ApiError, reasonOf, Unreachable } from "../../../core/errors.ts";
import { HoldfastError } from "../../../core/findings.ts";
import type { JsonObject } from "../../../kubernetes/schema/values.ts";
import { type Access, accessOf } from "./settings.ts";
import { tokenSourceOf } from "./token.ts";

const REQUEST_TIMEOUT_MS = 30_000;
const POLL_MS = 1_000;
const PASSING = [429, 500, 502, 503];

export interface Resource extends JsonObject {
  name: string;
  uid?: string;
  state?: string;
  reconciling?: boolean;
  createTime?: string;
  labels?: Record<string, string>;
}

/** A write to a user is answered with the user, which has no `metadata`. */
export interface Operation {
  name: string;
  metadata?: object;
  done?: boolean;
  error?: { message?: string; code?: number; status?: string };
}

/** The request is right, but the resource's present state does not allow it. */
export class FailedPrecondition extends ApiError {}
/** In google.rpc.Code, which operations use. */
const FAILED_PRECONDITION = 9;

type Query = Record<string, string | undefined>;

export class AlloyDbApi {
  readonly #endpoint: string;
  readonly #tokens;
  readonly #limit = pLimit(8);

  constructor(access: Access) {
    this.#endpoint =
      access.alloydbCustomEndpoint ?? `https://alloydb.${access.universeDomain ?? "googleapis.com"}/v1beta/`;
    this.#tokens = once(() => tokenSourceOf(access));
  }

  /** Only a 404 means absent. */
  get(name: string): Promise<Resource | undefined> {
    return this.send<Resource>("GET", name).catch(absent);
  }

  async list(parent: string, collection: string): Promise<Resource[]> {
    const items: Resource[] = [];
    let pageToken: string | undefined;
    do {
      const page = await this.send<JsonObject & { nextPageToken?: string }>("GET", `${parent}/${collection}`, {
        pageToken,
      });
      items.push(...((page[collection] ?? []) as Resource[]));
      pageToken = page.nextPageToken;
    } while (pageToken);
    return items;
  }

  async finish(started: Operation): Promise<void> {
    let operation = started;
    while (operation.metadata && !operation.done) {
      await sleep(POLL_MS);
      operation = await this.send("GET", operation.name);
    }
    if (!operation.error) return;
    const message = `AlloyDB's operation failed: ${operation.error.message}`;
    throw operation.error.code === FAILED_PRECONDITION
      ? new FailedPrecondition(400, message)
      : new HoldfastError(message);
  }

  send<Answer = Operation>(method: string, path: string, query: Query = {}, body?: object): Promise<Answer> {
    return pRetry(() => this.#limit(() => this.#sendOnce<Answer>(method, path, query, body)), {
      retries: 5,
      minTimeout: 500,
      randomize: true,
      shouldRetry: ({ error }) => error instanceof ApiError && PASSING.includes(error.status),
    });
  }

  async #sendOnce<Answer>(method: string, path: string, query: Query, body?: object): Promise<Answer> {
    const headers = { authorization: `Bearer ${await (await this.#tokens())()}`, "content-type": "application/json" };
    let status: number, text: string;
    try {
      const url = new URL(this.#endpoint + path);
      for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
      const response = await fetch(url, {
        method,
        headers,
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      [status, text] = [response.status, await response.text()];
    } catch (error) {
      throw new Unreachable(`AlloyDB at ${this.#endpoint} cannot be reached (${reasonOf(error)}).`);
    }
    if (status < 300) return JSON.parse(text) as Answer;
    const { message: said, status: why } =
      (text.startsWith("{") && (JSON.parse(text) as Pick<Operation, "error">).error) || {};
    // A 404 page from a proxy or a wrong endpoint says nothing about the resource.
    if (said === undefined && status === 404) throw new Unreachable(`${this.#endpoint} is not AlloyDB's API.`);
    const Refusal = why === "FAILED_PRECONDITION" ? FailedPrecondition : ApiError;
    throw new Refusal(status, `AlloyDB answered ${status} for ${path}${said ? `: ${said.replace(/\.$/, "")}` : ""}.`);
  }
}

const clients = memoize((access: string) => new AlloyDbApi(JSON.parse(access) as Access));

/** One client, and so one token, for each way of logging in. */
export function alloyDb(config: Record<string, string>): AlloyDbApi {
  return clients(JSON.stringify(accessOf(config)));
}
