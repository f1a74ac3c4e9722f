import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { stringify } from "yaml";
import { run } from "../programs.ts";
import { API_SERVICE_ADDRESS, CLUSTER_DOMAIN, CONTEXT, NODE_ADDRESS } from "./addresses.ts";

export const CREDENTIALS = {
  certificate: "tls.crt",
  key: "tls.key",
  serviceAccountKey: "service-accounts.key",
  tokens: "tokens.csv",
};

const API_NAMES = [
  ...["127.0.0.1", NODE_ADDRESS, API_SERVICE_ADDRESS].map((address) => `IP:${address}`),
  ...["", ".default", ".default.svc", `.default.svc.${CLUSTER_DOMAIN}`].map((suffix) => `DNS:kubernetes${suffix}`),
];

/** One self-signed certificate and one administrator's token, which the user and the cluster's own programs share. */
export async function writeCredentials(kubeconfig: string, port: number): Promise<void> {
  for (const file of [CREDENTIALS.key, CREDENTIALS.serviceAccountKey]) {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    await writeFile(file, privateKey.export({ type: "sec1", format: "pem" }));
  }
  const subject = ["-subj", "/CN=kubernetes", "-addext", `subjectAltName=${API_NAMES.join(",")}`];
  const files = ["-key", CREDENTIALS.key, "-out", CREDENTIALS.certificate];
  await run("openssl", ["req", "-x509", "-days", "36500", ...subject, ...files]);
  const token = randomBytes(24).toString("hex");
  await writeFile(CREDENTIALS.tokens, `${token},admin,admin,system:masters\n`);

  const cluster = {
    server: `https://127.0.0.1:${port}`,
    "certificate-authority-data": await readFile(CREDENTIALS.certificate, "base64"),
  };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": CONTEXT,
    contexts: [{ name: CONTEXT, context: { cluster: CONTEXT, user: CONTEXT } }],
    clusters: [{ name: CONTEXT, cluster }],
    users: [{ name: CONTEXT, user: { token } }],
  };
  await writeFile(kubeconfig, stringify(config), { mode: 0o600 });
}
