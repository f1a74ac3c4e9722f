/** The limits of a vhost or a user, which have an endpoint of their own. */
import { path } from "./address.ts";
import type { Api } from "./description.ts";

type Limits = Partial<Record<string, number>>;
type Holder = "vhost" | "user";

/** To the broker a negative limit is none. */
export function effectiveLimits(limits: Limits = {}): Limits {
  return Object.fromEntries(Object.entries(limits).filter(([, value = -1]) => value >= 0));
}

export async function readLimits(api: Api, holder: Holder, name: string): Promise<Limits> {
  const [found] = (await api.get<{ value: Limits }[]>(path(`${holder}-limits`, name))) ?? [];
  const entries = Object.entries(found?.value ?? {}).map(([key, value]) => [key.replace(/^max-/, ""), value] as const);
  return effectiveLimits(Object.fromEntries(entries));
}

export async function writeLimits(api: Api, holder: Holder, name: string, limits?: Limits): Promise<void> {
  const [live, wanted] = [await readLimits(api, holder, name), effectiveLimits(limits)];
  for (const key of Object.keys({ ...live, ...wanted })) {
    const [at, value] = [path(`${holder}-limits`, name, `max-${key}`), wanted[key]];
    if (value === undefined) await api.delete(at);
    else if (value !== live[key]) await api.send("PUT", at, { value });
  }
}
