/** What Vault's agent injector reads from a pod, and the sidecar that follows a rotated password. */
import type { V1Container } from "@kubernetes/client-node";
import type { RabbitmqManifest } from "../schema/index.ts";
import { identityEnv, POD_HOST } from "./containers.ts";
import { TLS_DIRECTORY } from "./listeners.ts";
import { namesOf } from "./names.ts";
import { replicasOf, tlsOf } from "./settings.ts";
import { CONF_DIRECTORY, COOKIE_MOUNT, MOUNTED_USER_FILE, tlsMounts } from "./volumes.ts";

export const VAULT_PREFIX = "vault.hashicorp.com/";

/** The certificate with its intermediates, but not the root. */
const CERTIFICATE_CHAIN = `{{ .Data.certificate }}
{{- if .Data.ca_chain -}}
{{- $lastintermediatecertindex := len .Data.ca_chain | subtract 1 -}}
{{ range $index, $cacert := .Data.ca_chain }}
{{ if (lt $index $lastintermediatecertindex) }}
{{ $cacert }}
{{ end }}
{{ end }}
{{- end -}}
{{- end -}}`;

const withSecret = (...words: string[]) => `\n{{- with secret ${words.map((word) => `"${word}"`).join(" ")} -}}\n`;

function injectedFile(directory: string, file: string, secret: string, template: string): Record<string, string> {
  return {
    [`secret-volume-path-${file}`]: directory,
    [`agent-inject-secret-${file}`]: secret,
    [`agent-inject-template-${file}`]: template,
  };
}

function userSettings(path: string | undefined): Record<string, string> {
  if (!path) return {};
  const body = "default_user = {{ .Data.data.username }}\ndefault_pass = {{ .Data.data.password }}\n{{- end }}";
  return {
    ...injectedFile(CONF_DIRECTORY, MOUNTED_USER_FILE, path, withSecret(path) + body),
    [`agent-inject-perms-${MOUNTED_USER_FILE}`]: "0640",
  };
}

function certificateSettings(manifest: RabbitmqManifest): Record<string, string> {
  const { pkiIssuerPath, pkiRootPath, commonName, altNames, ipSans } = manifest.spec.secretBackend.vault?.tls ?? {};
  if (!pkiIssuerPath) return {};
  const { name, namespace } = manifest.metadata;
  const { statefulSet, nodesService } = namesOf(name);
  const pods = Array.from(
    { length: replicasOf(manifest) },
    (_, i) => `${statefulSet}-${i}.${nodesService}.${namespace}`,
  );
  const issue = withSecret(
    pkiIssuerPath,
    `common_name=${commonName || `${name}.${namespace}.svc`}`,
    `alt_names=${[...pods, ...(altNames ? [altNames] : [])].join(",")}`,
    `ip_sans=${ipSans ?? ""}`,
  );
  const authority = pkiRootPath
    ? `${withSecret(pkiRootPath)}{{ .Data.certificate }}`
    : `${issue}{{ .Data.issuing_ca }}`;
  return {
    ...injectedFile(TLS_DIRECTORY, "tls.crt", pkiIssuerPath, issue + CERTIFICATE_CHAIN),
    ...injectedFile(TLS_DIRECTORY, "tls.key", pkiIssuerPath, `${issue}{{ .Data.private_key }}\n{{- end }}`),
    ...injectedFile(TLS_DIRECTORY, "ca.crt", pkiIssuerPath, `${authority}\n{{- end }}`),
  };
}

export function vaultAnnotations(manifest: RabbitmqManifest): Record<string, string> {
  const { vault } = manifest.spec.secretBackend;
  if (!vault) return {};
  const settings = {
    "agent-inject": "true",
    "agent-init-first": "true",
    role: vault.role ?? "",
    ...userSettings(vault.defaultUserPath),
    ...certificateSettings(manifest),
  };
  const prefixed = Object.entries(settings).map(([key, value]) => [VAULT_PREFIX + key, value] as const);
  return { ...Object.fromEntries(prefixed), ...vault.annotations };
}

export function vaultSidecars(manifest: RabbitmqManifest): V1Container[] {
  const { vault } = manifest.spec.secretBackend;
  if (!vault?.defaultUserPath || !vault.defaultUserUpdaterImage) return [];
  // With TLS it must use a name that the certificate holds.
  const management = tlsOf(manifest).enabled ? "https://$(HOSTNAME_DOMAIN):15671" : "http://127.0.0.1:15672";
  return [
    {
      name: "default-user-credential-updater",
      image: vault.defaultUserUpdaterImage,
      args: ["--management-uri", management, "-v", "4"],
      resources: { requests: { cpu: "10m", memory: "512Ki" }, limits: { cpu: "500m", memory: "128Mi" } },
      env: [...identityEnv(manifest), { name: "HOSTNAME_DOMAIN", value: POD_HOST }],
      volumeMounts: [COOKIE_MOUNT, ...tlsMounts(manifest)],
    },
  ];
}
