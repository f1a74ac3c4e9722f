/** `serve`. */
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { pino } from "pino";
import { HoldfastError } from "../../components/core/findings.ts";
import { createApp } from "../service/http/app.ts";
import { dataFolderOf, ensureTokens, ownTokensFile, readTokens } from "../service/http/tokens.ts";
import { Service } from "../service/service.ts";
import { enterEnvironments } from "./enter.ts";
import type { Flags } from "./flags.ts";
import { EXIT } from "./output.ts";

interface ServeFlags extends Flags {
  host: string;
  port: number;
  tokens?: string;
  data?: string;
  workers: number;
  interval: number;
  deadline: number;
  grace: number;
  keepUpdates: number;
  git?: string;
  branch: string;
  path: string;
  poll: number;
  leaseNamespace?: string;
  leaseContext?: string;
  leaseDuration: number;
}

/** Pulumi prunes its logs only at 500 MB. */
const LOG_MEGABYTES = "10";

export async function serve(environments: string[], flags: ServeFlags): Promise<number> {
  const { root, host, port, git, leaseNamespace: namespace } = flags;
  const folder = resolve(flags.data ?? dataFolderOf(root));
  if (!flags.tokens && !/^(127(\.\d+){3}|::1|localhost)$/.test(host)) {
    throw new HoldfastError(
      `Others can reach ${host}, so the service needs tokens of yours. Name their file with --tokens.`,
    );
  }
  // Programs and their steps inherit the environment, and have no use for these.
  const { HOLDFAST_NOTIFY_URL: notifyUrl, HOLDFAST_WEBHOOK_SECRET: webhookSecret } = process.env;
  delete process.env.HOLDFAST_NOTIFY_URL;
  delete process.env.HOLDFAST_WEBHOOK_SECRET;
  if (notifyUrl && !/^https?:$/.test(URL.parse(notifyUrl)?.protocol ?? "")) {
    throw new HoldfastError("HOLDFAST_NOTIFY_URL is not an http or https address.");
  }
  if (namespace && !flags.leaseContext)
    throw new HoldfastError("Name the kubeconfig context of the Leases' cluster with --lease-context.");
  process.env.PULUMI_LOG_ROTATION_MAX_TOTAL_MB ??= LOG_MEGABYTES;
  const given = flags.tokens && (await readTokens(flags.tokens));

  const log = pino({
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const server = createServer().listen(port, host);
  await once(server, "listening").catch(({ code }: NodeJS.ErrnoException) => {
    throw new HoldfastError(`The service cannot listen on ${host}:${port} (${code}). Choose another --port or --host.`);
  });
  try {
    const service = await Service.open({
      root,
      environments,
      folder,
      log,
      workers: flags.workers,
      keepUpdates: flags.keepUpdates,
      notifyUrl: notifyUrl || undefined,
      intervalMs: flags.interval,
      deadlineMs: flags.deadline,
      graceMs: flags.grace,
      git: git ? { url: git, branch: flags.branch, path: flags.path, pollMs: flags.poll } : undefined,
      leases: namespace
        ? { namespace, connection: { context: flags.leaseContext }, seconds: flags.leaseDuration / 1_000 }
        : undefined,
    });
    try {
      await enterEnvironments(service.context.source.head.root, environments);
      const file = flags.tokens ?? ownTokensFile(folder);
      if (!given) await ensureTokens(file);
      server.on(
        "request",
        getRequestListener(createApp(service, { tokens: given || (await readTokens(file)), webhookSecret }).fetch),
      );
      service.start();
      const url = `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
      log.info(
        { url, tokens: file, environments: service.environments, replica: service.context.replica },
        "listening",
      );
      await Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
      log.info("stopping: running steps are finished first");
    } finally {
      await service.stop();
    }
  } finally {
    server.close().closeAllConnections();
  }
  log.info("stopped");
  // Idle connections to API servers would keep the process for a while.
  setTimeout(() => process.exit(), 200).unref();
  return EXIT.done;
}
