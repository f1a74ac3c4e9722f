/** A test's own project in the sandbox's fake AlloyDB. */
import { AlloyDbApi } from "../../components/kinds/alloydb/google/api.ts";
import { accessOf } from "../../components/kinds/alloydb/google/settings.ts";
import type { JsonObject } from "../../components/kubernetes/schema/values.ts";
import type { Switches } from "../../sandbox/alloydb/project.ts";
import type { Logged } from "../../sandbox/alloydb/server.ts";

export class Google {
  readonly project: string;
  readonly api: AlloyDbApi;
  readonly #control: URL;
  #seen = 0;

  constructor(project: string, access = accessOf({})) {
    const { alloydbCustomEndpoint: endpoint = "", accessToken } = access;
    if (!endpoint.startsWith("http://127.0.0.1:") || !accessToken)
      throw new Error("This test runs only against the fake, on loopback.");
    this.project = project;
    this.api = new AlloyDbApi(access);
    this.#control = new URL(`/sandbox/projects/${project}`, endpoint);
  }

  /** `path` is like `main/instances/primary`. */
  name(path: string, location = "europe-west1"): string {
    return `projects/${this.project}/locations/${location}/clusters/${path}`;
  }

  async set(switches: Partial<Switches> = {}) {
    const response = await fetch(this.#control, { method: "PATCH", body: JSON.stringify(switches) });
    return (await response.json()) as { requests: Logged[]; stored: Partial<Record<string, JsonObject>> };
  }

  /** As it was sent, with what the API never returns. */
  async stored(path: string, location?: string): Promise<JsonObject | undefined> {
    return (await this.set()).stored[this.name(path, location)];
  }

  /** The writes since the last call, each as `PATCH main/instances/primary machineConfig`. */
  async writes(): Promise<string[]> {
    const { requests } = await this.set();
    const fresh = requests.slice(this.#seen).filter(({ method, status }) => method !== "GET" && status !== 429);
    this.#seen = requests.length;
    return fresh.map(({ method, path, query: { alt: _json, ...query }, status }) =>
      [
        method,
        path.replace(/^projects\/[^/]+\/locations\/[^/]+\/(clusters\/)?/, ""),
        ...Object.values(query),
        status === 200 ? [] : status,
      ]
        .flat()
        .join(" "),
    );
  }

  /** A change that someone makes with gcloud. It is not among the next `writes`. */
  async byHand(method: string, name: string, query: Record<string, string> = {}, body: object = {}): Promise<void> {
    await this.api.finish(await this.api.send(method, name, query, body));
    await this.writes();
  }
}
