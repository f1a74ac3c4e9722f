/** How the runner logs in to TeamCity. */
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { V1PodSpec } from "@kubernetes/client-node";
import { HoldfastError } from "../../../../core/findings.ts";
import { superUserTokenOf } from "../../../teamcity/api.ts";
import { PATHS } from "../../runner-config.ts";

/** TeamCity shuts a client out for a minute after five failed logins. */
const MOST_LOGINS = 4;

/**
 * Each node writes a new super user token to the log whenever it starts, and nodes may share that log. These are the
 * latest, newest first. The log's older parts end in `.1`, `.2` and so on.
 */
async function loggedTokens(): Promise<string[]> {
  const logs = (await readdir(PATHS.teamCityLogs)).filter((name) => /^teamcity-server\.log(\.\d+)?$/.test(name));
  const tokens = new Set<string>();
  for (const log of logs.toSorted((a, b) => a.localeCompare(b, "en", { numeric: true }))) {
    const lines = await readFile(join(PATHS.teamCityLogs, log), "latin1");
    const found = [...lines.matchAll(/Super user authentication token: (\d+)/g)];
    for (const [, token] of found.toReversed()) tokens.add(token!);
    if (tokens.size >= MOST_LOGINS) break;
  }
  return [...tokens].slice(0, MOST_LOGINS);
}

/** Values for the `authorization` header, to be tried in order. */
export async function loginsFor(pod: V1PodSpec | undefined): Promise<string[]> {
  const { TEAMCITY_TOKEN } = process.env;
  if (TEAMCITY_TOKEN) return [`Bearer ${TEAMCITY_TOKEN.trim()}`];
  const given = superUserTokenOf(pod);
  const tokens = given ? [given] : await loggedTokens();
  if (tokens.length === 0)
    throw new HoldfastError(
      "The server's log no longer holds its super user token. Give the schedule a `tokenSecret`.",
    );
  return tokens.map((token) => `Basic ${btoa(`:${token}`)}`);
}
