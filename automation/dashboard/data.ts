/** The dashboard's side of the API. Addresses are relative, so that it works under any path of a proxy. */
import { useEffect, useState } from "preact/hooks";
import type { Detail, HistoryEntry, Summary } from "../plan/detail.ts";

export interface Overview {
  project: string;
  you: { name: string; role: "read" | "approve" };
  environments: Summary[];
}

const RECONNECT_MS = 2_000;

export async function request<T>(path: string, method = "GET"): Promise<T> {
  const response = await fetch(`api/environments${path}`, { method });
  if (response.status === 401) location.reload();
  const body = (await response.json()) as T & { error?: string };
  if (!response.ok) throw new Error(body.error);
  return body;
}

/** Kept current by the event stream. `live` is false while that is down, and what is shown may be old. */
export function useOverview(): { overview?: Overview; live: boolean } {
  const [overview, setOverview] = useState<Overview>();
  const [live, setLive] = useState(true);
  useEffect(() => {
    let events: EventSource | undefined;
    const retry = () => (events?.close(), setLive(false), setTimeout(connect, RECONNECT_MS));
    function listen(first: Overview): void {
      setOverview(first);
      events = new EventSource("api/events");
      events.addEventListener("open", () => setLive(true));
      events.addEventListener("error", retry);
      events.addEventListener("environment", ({ data }) => {
        const summary = JSON.parse(data as string) as Summary;
        const others = (all: Summary[]) => all.filter(({ name }) => name !== summary.name);
        setOverview((before = first) => ({
          ...before,
          environments: [...others(before.environments), summary].toSorted((a, b) => a.name.localeCompare(b.name)),
        }));
      });
    }
    function connect(): void {
      request<Overview>("").then(listen, retry);
    }
    connect();
  }, []);
  return { overview, live };
}

/** Read again whenever its summary has changed. */
export function useEnvironment(summary: Summary): { detail: Detail; history: HistoryEntry[] } | undefined {
  const [loaded, setLoaded] = useState<{ turn: number; detail: Detail; history: HistoryEntry[] }>();
  useEffect(() => {
    const [path, turn] = [`/${encodeURIComponent(summary.name)}`, performance.now()];
    Promise.all([request<Detail>(path), request<HistoryEntry[]>(`${path}/history`)]).then(
      ([detail, history]) => setLoaded((before) => (before && before.turn > turn ? before : { turn, detail, history })),
      // The banner says that the service is not answering.
      () => {},
    );
  }, [summary]);
  return loaded;
}

export function useHash(): string {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  return hash;
}
