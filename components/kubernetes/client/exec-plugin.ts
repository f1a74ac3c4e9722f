/** Runs a kubeconfig's credential plugin. The library would give it no `KUBERNETES_EXEC_INFO`, and wait for ever. */
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import type { Cluster, KubeConfig } from "@kubernetes/client-node";
import { attempt } from "es-toolkit/util";
import { z } from "zod";
import { HoldfastError } from "../../core/findings.ts";
import { redact } from "../../core/sensitive.ts";

const LIMIT_SECONDS = 30;

export interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  provideClusterInfo?: boolean;
  installHint?: string;
}

interface Ended {
  failed?: boolean;
  killed?: boolean;
  code?: unknown;
  stdout?: string;
  stderr?: string;
}

const text = z.string().optional();
const credentialSchema = z.object({
  status: z.object({
    token: text,
    clientCertificateData: text,
    clientKeyData: text,
    expirationTimestamp: text.nullable(),
  }),
});
type Credential = z.infer<typeof credentialSchema>["status"];

/** Requests at the same time share one run, and its answer is kept until it expires. */
export function execAuthenticator(config: ExecConfig, cluster: Cluster): Parameters<KubeConfig["addAuthenticator"]>[0] {
  let credential: Promise<Credential> | undefined;
  let expires = Infinity;
  async function renew(): Promise<Credential> {
    expires = Infinity;
    const fresh = await run(config, cluster).catch((error: unknown) => ((expires = 0), Promise.reject(error)));
    expires = Date.parse(fresh.expirationTimestamp ?? "") || Infinity;
    return fresh;
  }
  return {
    isAuthProvider: () => true,
    async applyAuthentication(_user, options) {
      if (!credential || expires <= Date.now()) credential = renew();
      const { token, clientCertificateData: cert, clientKeyData: key } = await credential;
      const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
      Object.assign(options, { headers }, cert && { cert, key });
    },
  };
}

async function run(config: ExecConfig, { server, caData, caFile, ...rest }: Cluster): Promise<Credential> {
  const { apiVersion, command, args, env, provideClusterInfo, installHint = "" } = config;
  const cluster = provideClusterInfo && {
    server,
    "certificate-authority-data": caFile ? readFileSync(caFile, "base64") : caData,
    "insecure-skip-tls-verify": rest.skipTLSVerify,
    "tls-server-name": rest.tlsServerName,
    "proxy-url": rest.proxyUrl,
  };
  const info = { apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster: cluster || undefined } };
  const own = Object.fromEntries((env ?? []).map(({ name, value }) => [name, value]));
  const variables = { ...process.env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) };
  // At its time limit this also lets go of the pipes, which a child of the plugin may hold.
  const running = promisify(execFile)(command, args ?? [], {
    env: variables,
    timeout: LIMIT_SECONDS * 1_000,
    killSignal: "SIGKILL",
  });
  running.child.stdin?.end();
  const {
    failed,
    killed,
    code,
    stdout = "",
    stderr = "",
  }: Ended = await running.catch((error: Ended) => ({ ...error, failed: true }));
  // What it prints is a credential, which an error must not quote.
  const { data } = credentialSchema.safeParse(attempt((): unknown => JSON.parse(stdout))[1]);
  if (data && !failed) return data.status;
  const said = redact(code === "ENOENT" ? `it is not installed. ${installHint}` : stderr)
    .replaceAll(/\s+/g, " ")
    .trim();
  const why = killed ? `gave no answer in ${LIMIT_SECONDS} s` : failed ? "failed" : "printed no ExecCredential";
  throw new HoldfastError(`its credential plugin ${command} ${why}${said && `: ${said.slice(0, 300)}`}`);
}
