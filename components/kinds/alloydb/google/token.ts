import { reasonOf } from "../../../core/errors.ts";
import { HoldfastError } from "../../../core/findings.ts";
import type { Access } from "./settings.ts";

const SCOPES = ["https://www.googleapis.com/auth/cloud-platform"];

export type TokenSource = () => Promise<string>;

/** Without a token or a key, Google's library looks for the application default credentials. */
export async function tokenSourceOf({
  accessToken,
  credentials,
  impersonateServiceAccount,
  universeDomain,
}: Access): Promise<TokenSource> {
  const token = accessToken?.trim();
  if (token && !impersonateServiceAccount) return async () => token;
  if (universeDomain?.endsWith(".invalid")) {
    throw new HoldfastError(
      "gcp:universeDomain names the sandbox's AlloyDB. Run this with `holdfast sandbox exec`, or remove that setting.",
    );
  }
  const { GoogleAuth, Impersonated, OAuth2Client } = await import("google-auth-library");
  try {
    const key = credentials?.trimStart().startsWith("{")
      ? { credentials: parseKey(credentials) }
      : { keyFile: credentials };
    const sourceClient = token
      ? new OAuth2Client({ credentials: { access_token: token } })
      : await new GoogleAuth({ scopes: SCOPES, ...key }).getClient();
    const client = impersonateServiceAccount
      ? new Impersonated({ sourceClient, targetPrincipal: impersonateServiceAccount, targetScopes: SCOPES })
      : sourceClient;
    return () => client.getAccessToken().then(({ token: fresh }) => fresh ?? "", withoutCredentials);
  } catch (error) {
    return withoutCredentials(error);
  }
}

/** The parser's own message would quote the key. */
function parseKey(text: string): object {
  try {
    return JSON.parse(text) as object;
  } catch {
    throw new HoldfastError("the key is not valid JSON");
  }
}

function withoutCredentials(error: unknown): never {
  const fix = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.";
  throw new HoldfastError(`There are no usable credentials for Google (${reasonOf(error)}). ${fix}`);
}
