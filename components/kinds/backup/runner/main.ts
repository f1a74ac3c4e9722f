/** The program in a schedule's pods: `backup`, `drill` or `restore NAME`. `npm run build` bundles it. */
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1CronJob } from "@kubernetes/client-node";
import { ApiError, reasonOf, Unreachable } from "../../../core/errors.ts";
import { CONFIG_FILE, EXIT_FAILED, PATHS, type RunnerConfig } from "../runner-config.ts";
import type { Setting } from "../sources/driver.ts";
import { driverOf } from "../sources/drivers.ts";
import { drill, restoreDefinitions } from "../sources/rabbitmq/driver.ts";
import { InCluster } from "./api.ts";
import { runBackup } from "./run.ts";

const EXIT_RETRY = 2;

const { JOB_NAME = "", JOB_UID = "", ORIGIN_CLAIM } = process.env;
const config = JSON.parse(readFileSync(`${PATHS.runner}/${CONFIG_FILE}`, "utf8")) as RunnerConfig;
const { namespace } = config;
const api = new InCluster();
const [command, backup = ""] = process.argv.slice(2);

function backUp(): Promise<void> {
  const cronJob = { apiVersion: "batch/v1", kind: "CronJob", namespace, name: config.cronJob };
  const claim = (name: string) => api.get({ apiVersion: "v1", kind: "PersistentVolumeClaim", namespace, name });
  return runBackup(config, driverOf({ api, config }), {
    job: { name: JOB_NAME, uid: JOB_UID },
    now: () => new Date(),
    pause: () => sleep(1_000),
    say: console.log,
    // A schedule that has been removed prunes nothing either.
    isSuspended: async () => (await api.get<V1CronJob>(cronJob))?.spec?.suspend !== false,
    origin: async () => (ORIGIN_CLAIM ? (await claim(ORIGIN_CLAIM))?.metadata.uid.slice(0, 8) : undefined),
  });
}

// The first process of a container ignores any signal that it does not handle.
process.on("SIGTERM", () => process.exit(EXIT_RETRY));

try {
  if (command === "drill") console.log(await drill({ api, config } as Setting<"rabbitmq">));
  else if (command === "restore") console.log(await restoreDefinitions(backup));
  else await backUp();
  process.exit(0);
} catch (error) {
  const reason = reasonOf(error).replaceAll("\n", " ");
  console.log(`failed: ${reason}`);
  writeFileSync("/dev/termination-log", reason);
  const mayPass = error instanceof Unreachable || (error instanceof ApiError && error.status >= 500);
  process.exit(mayPass ? EXIT_RETRY : EXIT_FAILED);
}
