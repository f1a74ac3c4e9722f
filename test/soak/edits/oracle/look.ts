/** Reads what is live, as a person would: with kubectl and plain HTTP. */
import { execa } from "execa";
import pRetry from "p-retry";

const KINDS = "pvc,secrets,configmaps,networkpolicies,roles,deployments,statefulsets,cronjobs";

export interface LiveObject {
  kind: string;
  metadata: { name: string; uid: string; deletionTimestamp?: string };
  data?: Record<string, string>;
  spec?: Record<string, unknown>;
}

export interface Seen {
  objects: LiveObject[];
  /** Of the broker with disks. */
  definitions: Record<"queues" | "users" | "policies" | "bindings", object[]>;
  /** By name, all that the fake AlloyDB stores. */
  google: Partial<Record<string, Record<string, unknown>>>;
}

export interface GoogleRequest {
  method: string;
  path: string;
  query: { updateMask?: string };
  body: { password?: string };
}

export interface Login {
  username: string;
  password: string;
}

export async function objectsIn(namespace: string): Promise<LiveObject[]> {
  const { stdout } = await execa("kubectl", ["get", KINDS, "--namespace", namespace, "--output=json"]);
  return (JSON.parse(stdout) as { items: LiveObject[] }).items.filter(({ metadata }) => !metadata.deletionTimestamp);
}

export function loginIn(objects: LiveObject[], secret: string): Login {
  const { data } = objects.find(({ kind, metadata }) => kind === "Secret" && metadata.name === secret)!;
  return { username: atob(data!.username!), password: atob(data!.password!) };
}

async function ask<Answer>(url: URL | string, request?: RequestInit): Promise<Answer> {
  const response = await pRetry(() => fetch(url, { ...request, signal: AbortSignal.timeout(30_000) }), { retries: 4 });
  if (!response.ok) throw new Error(`${String(url)} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Answer;
}

export function definitionsOf(host: string, { username, password }: Login): Promise<Seen["definitions"]> {
  const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}` };
  return ask(`http://${host}:15672/api/definitions`, { headers });
}

function inFake(path: string): URL {
  const endpoint = process.env.GOOGLE_ALLOYDB_CUSTOM_ENDPOINT ?? "";
  if (!endpoint.startsWith("http://127.0.0.1:")) throw new Error("This runs only against the fake, on loopback.");
  return new URL(path, endpoint);
}

export function inGoogle(project: string): Promise<{ stored: Seen["google"]; requests: GoogleRequest[] }> {
  return ask(inFake(`/sandbox/projects/${project}`));
}

export async function setDatabasePassword(user: string, password: string): Promise<void> {
  const request = { method: "PATCH", headers: { authorization: "Bearer any" }, body: JSON.stringify({ password }) };
  await ask(inFake(`${user}?updateMask=password`), request);
}
