/** Before an upgrade that is major, or may be: a backup through the REST API, and a check that its file exists. */
import { z } from "zod";
import { optionOf } from "../../../core/annotations.ts";
import type { Cluster } from "../../../kubernetes/client/cluster.ts";
import { type Finding, HoldfastError } from "../../../core/findings.ts";
import type { Context, Effect, Task } from "../../../core/kind.ts";
import { defineProcedure } from "../../../core/procedure.ts";
import { secretRef, valuesOf } from "../../../core/secrets.ts";
import { BACKUP, BACKUP_FILES, backupRequest } from "../backup-request.ts";
import {
  dataVersionOf,
  guardDowngrade,
  guardSecondaries,
  nameOfTarget,
  refuseWithoutBackup,
  uncheckedMoveFrom,
} from "../guards.ts";
import type { Observed, PlannedNode } from "../observe.ts";
import { keeperOf, type LiveNode, checkpoint, type Place, placeSchema, readNode } from "../names.ts";
import { serverOf, superUserTokenOf } from "../render/index.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { type Call, call } from "../server.ts";
import { compareMajor, formatVersion, versionOf } from "../version.ts";

const TOKEN_OPTION = "backup-token";

export async function assessBackup(
  manifest: TeamCityManifest,
  observed: Observed,
  main: PlannedNode,
  context: Context,
): Promise<{ task: Task; findings: Finding[]; effect?: Effect }> {
  const { place } = observed;
  const image = serverOf(main.child.object)?.image ?? "";
  const [from, to] = [dataVersionOf(observed), versionOf(image)];
  const input = {
    place,
    tokenSecret: optionOf(manifest, TOKEN_OPTION),
    prefix: `before-${to ? formatVersion(to) : "upgrade"}`,
  };
  const unchecked = uncheckedMoveFrom(observed, image);
  const isApplied = !!main.live.set && serverOf(main.live.set)?.image === image;
  const effect: Effect | undefined =
    unchecked && !isApplied
      ? {
          impact: "destructive",
          summary: "start the server on an image that cannot be compared with the last one",
          stake: `may convert the data on claim ${place.namespace}/${place.dataClaim} for good, going from ${unchecked} to ${image}`,
        }
      : undefined;
  const without = (findings: Finding[]) => ({ task: backUp.task(input, undefined), findings, effect });
  const order = from && to ? compareMajor(to, from) : 0;
  if (from && to && order < 0) return without(guardDowngrade(manifest, from, to));
  if (order === 0 && !effect) return without([]);
  const inTheWay = from && order > 0 && !isApplied ? guardSecondaries(observed, from) : [];
  if (inTheWay.length > 0) return without(inTheWay);

  const declared = input.tokenSecret && context.declared(secretRef(place.namespace, input.tokenSecret));
  const hasToken = !!declared || !!(await authorizationOf(context.cluster, place, main.live, input.tokenSecret));
  const isServing = main.live.stance === "serving";
  if (optionOf(manifest, "have-backup") === nameOfTarget(image)) return without([]);
  // The upgrade began with a backup, and has stuck on an image that does not start.
  if (!isServing && observed.checkpoint.backup) return without([]);
  const way = `from ${unchecked ?? (from && formatVersion(from))} to ${nameOfTarget(image)}`;
  if (!isServing || !hasToken) {
    const upgrade = `Going ${way} ${unchecked ? "may convert" : "converts"} the data for good`;
    return without([
      refuseWithoutBackup(upgrade, image, isServing ? "it has no token" : "the main node takes no requests"),
    ]);
  }
  const summary = `back up through the REST API and check the file, before going ${way}`;
  return { task: backUp.task(input, { impact: "safe", summary }), findings: [], effect };
}

/** Read where it is used, so that no token is in a step's input. */
async function authorizationOf(cluster: Cluster, { namespace }: Place, { set }: LiveNode, secret?: string) {
  if (secret) {
    const token = valuesOf(await cluster.get(secretRef(namespace, secret))).token?.trim();
    return token && `Bearer ${token}`;
  }
  const superUser = superUserTokenOf(set?.spec?.template.spec);
  return superUser && `Basic ${Buffer.from(`:${superUser}`).toString("base64")}`;
}

export const backUp = defineProcedure({
  name: "backup",
  input: z.object({ place: placeSchema, tokenSecret: z.string().optional(), prefix: z.string() }),
  async run({ place, tokenSecret, prefix }, { cluster, did, waitFor }) {
    const failed = (why: string) => new HoldfastError(`The upgrade was not started, since ${why}.`);
    const main = await readNode(cluster, place, place.main);
    const authorization = await authorizationOf(cluster, place, main, tokenSecret);
    const { pod } = main;
    if (!pod || !authorization)
      throw failed(pod ? `Secret ${tokenSecret} has no token` : "the main node is not running");

    const ask = (path: string, method?: Call["method"]) => call(cluster, pod, path, { method, authorization });
    async function textOf(path: string, method?: Call["method"]): Promise<string> {
      const { status, answer } = await ask(path, method);
      if (status === 401 || status === 403) throw failed(`TeamCity refuses the token for a backup (${status})`);
      if (status !== 200) throw failed(`TeamCity answered ${status} about a backup`);
      return answer.trim();
    }
    const untilIdle = () =>
      waitFor(async () => ((await textOf(BACKUP)) === "Idle" ? undefined : "a backup is running"));

    // One that an interrupted pass began may still be running, and may be old by now, so a new one is always made.
    await untilIdle();
    const file = await textOf(backupRequest(prefix, { addTimestamp: true }), "POST");
    did("started a backup");
    await untilIdle();
    // A backup that fails goes back to Idle as well.
    const { status } = await ask(`${BACKUP_FILES}/metadata/${encodeURIComponent(file)}`);
    if (status !== 200) throw failed(`the backup left no file ${file} (see teamcity-server.log)`);
    await checkpoint.write(cluster, keeperOf(place), { backup: file });
    did(`checked the backup ${file}, which is on the data claim`);
  },
});
