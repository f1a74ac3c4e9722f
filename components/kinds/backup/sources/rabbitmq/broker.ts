/** The management API of the broker that the pod's variables name. */
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import type { ConnectionOptions } from "node:tls";
import pRetry from "p-retry";
import { reasonOf } from "../../../../core/errors.ts";
import { HoldfastError } from "../../../../core/findings.ts";
import { send } from "../http.ts";
import { type Definitions, forImport, forVersion, inPortions, missingFrom, parseDefinitions } from "./definitions.ts";

/** The broker's own certificate is trusted and no other, since it need not be issued for its Service's name. */
function trustOf(file: string | undefined): ConnectionOptions {
  if (!file) return {};
  const ca = readFileSync(file);
  const { fingerprint256 } = new X509Certificate(ca);
  return {
    ca,
    allowPartialTrustChain: true,
    checkServerIdentity: (_host, shown) =>
      shown.fingerprint256 === fingerprint256 ? undefined : new Error("its certificate is not the one in its Secret"),
  };
}

/** `retries` are 2 s apart, and only for a broker that does not answer at all. */
async function call(body: string | undefined, retries: number): Promise<string> {
  const { BROKER_URL, BROKER_USERNAME, BROKER_PASSWORD, BROKER_CERTIFICATE } = process.env;
  const url = new URL(`${BROKER_URL}/api/definitions`);
  const options: RequestOptions = {
    method: body ? "POST" : "GET",
    auth: `${BROKER_USERNAME?.trim()}:${BROKER_PASSWORD?.replace(/\r?\n$/, "")}`,
    headers: { "content-type": "application/json" },
    ...trustOf(BROKER_CERTIFICATE),
  };
  const response = await pRetry(() => send(url, options, body), { retries, factor: 1, minTimeout: 2_000 }).catch(
    (error: unknown) => {
      throw new HoldfastError(`The broker at ${url.host} does not answer (${reasonOf(error)}).`);
    },
  );
  const answer = await text(response).catch(() => "");
  if (response.statusCode! < 300) return answer;
  const why = response.statusCode === 401 ? "it refuses the login" : answer.slice(0, 200) || "no reason given";
  throw new HoldfastError(`The broker answered ${response.statusCode}: ${why}.`);
}

export async function exportDefinitions(retries = 3): Promise<{ text: string; definitions: Definitions }> {
  const exported = await call(undefined, retries);
  return { text: exported, definitions: parseDefinitions(exported) };
}

/** Imports them, and checks that they are there. Gives a phrase for whatever this broker could not be given. */
export async function importDefinitions(definitions: Definitions): Promise<string[]> {
  const { rabbitmq_version: version = "" } = (await exportDefinitions()).definitions;
  const { fitting, leftOut } = forVersion(definitions, version);
  const wanted = forImport(fitting, process.env.BROKER_USERNAME?.trim() ?? "");
  for (const portion of inPortions(wanted)) await call(JSON.stringify(portion), 3);
  await pRetry(
    async () => {
      const missing = missingFrom((await exportDefinitions()).definitions, wanted);
      if (missing.length > 0)
        throw new HoldfastError(`After the import, ${missing.length} are missing: ${missing.slice(0, 5).join(", ")}.`);
    },
    { retries: 3 },
  );
  return leftOut;
}
