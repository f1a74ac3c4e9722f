/** `approve`, `pause` and `resume`: requests to a running service. */
import { existsSync } from "node:fs";
import { reasonOf } from "../../components/kubernetes/errors.ts";
import { HoldfastError } from "../../components/kubernetes/findings.ts";
import { dataFolderOf, ownTokensFile, readTokens } from "../service/tokens.ts";
import { EXIT, plain, printJson } from "./output.ts";
import type { Flags } from "./program.ts";

type OrderFlags = Flags & { url: string; reason?: string };

export function approve(name: string, flags: OrderFlags, [plan = ""]: string[]): Promise<number> {
  return order(
    name,
    `plans/${encodeURIComponent(plan)}/approve`,
    flags,
    `Approved plan ${plan} of ${name}. The service applies it now.`,
  );
}

export function pause(name: string, flags: OrderFlags): Promise<number> {
  return order(
    name,
    `pause?${new URLSearchParams({ reason: flags.reason ?? "" })}`,
    flags,
    `Paused ${name}. A pass that is running is finished first.`,
  );
}

export function resume(name: string, flags: OrderFlags): Promise<number> {
  return order(name, "resume", flags, `Resumed ${name}.`);
}

async function order(name: string, route: string, { root, url, json }: OrderFlags, done: string): Promise<number> {
  const address = URL.parse(`${url.replace(/\/$/, "")}/api/environments/${encodeURIComponent(name)}/${route}`);
  if (!address?.protocol.startsWith("http")) throw new HoldfastError("--url is not an http or https address.");
  const headers = { authorization: `Bearer ${await tokenFor(root, address)}` };
  const response = await fetch(address, { method: "POST", headers, signal: AbortSignal.timeout(30_000) }).catch(
    (error: unknown) => {
      throw new HoldfastError(
        `No service answers at ${address.origin} (${reasonOf(error)}). Start \`holdfast serve\`, or name it with --url.`,
      );
    },
  );
  if (!response.ok) {
    const { error } = (await response.json().catch(() => ({}))) as { error?: string };
    throw new HoldfastError(error ?? `${address.origin} answered ${response.status}.`);
  }
  if (json) printJson({ result: "done" });
  else console.log(plain(done));
  return EXIT.done;
}

/** The token that a service made for this project is never sent off this machine. */
async function tokenFor(root: string, { hostname }: URL): Promise<string> {
  const file = ownTokensFile(dataFolderOf(root));
  const own = ["127.0.0.1", "localhost", "[::1]"].includes(hostname) && existsSync(file) ? await readTokens(file) : [];
  const token = process.env.HOLDFAST_TOKEN?.trim() || own.find(({ role }) => role === "approve")?.token;
  if (!token || /[^!-~]/.test(token)) throw new HoldfastError("Set HOLDFAST_TOKEN to a token whose role is `approve`.");
  return token;
}
