/** Requests to a running service. */
import { existsSync } from "node:fs";
import { reasonOf } from "../../components/core/errors.ts";
import { HoldfastError } from "../../components/core/findings.ts";
import { dataFolderOf, ownTokensFile, readTokens } from "../service/http/tokens.ts";

/** The request did not get to one. */
export class NoService extends HoldfastError {}

/** `route` follows the environment's address. */
export async function askService<Answer>(
  { root, url }: { root: string; url: string },
  environment: string,
  route: string,
  method: "GET" | "POST",
): Promise<Answer> {
  const address = URL.parse(`${url.replace(/\/$/, "")}/api/environments/${encodeURIComponent(environment)}${route}`);
  if (!address?.protocol.startsWith("http")) throw new HoldfastError("--url is not an http or https address.");
  const headers = { authorization: `Bearer ${await tokenFor(root, address)}` };
  const response = await fetch(address, { method, headers, signal: AbortSignal.timeout(30_000) }).catch(
    (error: unknown) => {
      throw new NoService(
        `No service answers at ${address.origin} (${reasonOf(error)}). Start \`holdfast serve\`, or name it with --url.`,
      );
    },
  );
  const body = (await response.json().catch(() => undefined)) as (Answer & { error?: string }) | undefined;
  if (response.ok && body) return body;
  throw body?.error
    ? new HoldfastError(body.error)
    : new NoService(`${address.origin} answered ${response.status}, and not as holdfast does.`);
}

/** The token that a service made for this project is never sent off this machine. */
async function tokenFor(root: string, { hostname }: URL): Promise<string> {
  const file = ownTokensFile(dataFolderOf(root));
  const own = ["127.0.0.1", "localhost", "[::1]"].includes(hostname) && existsSync(file) ? await readTokens(file) : [];
  const token = process.env.HOLDFAST_TOKEN?.trim() || own.find(({ role }) => role === "approve")?.token;
  if (!token || /[^!-~]/.test(token)) throw new NoService("Set HOLDFAST_TOKEN to a token whose role is `approve`.");
  return token;
}
