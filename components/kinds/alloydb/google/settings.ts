/** How Google is reached: the provider's own settings, with the variables that it falls back on. */

const VARIABLES = {
  accessToken: ["GOOGLE_OAUTH_ACCESS_TOKEN"],
  credentials: ["GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"],
  impersonateServiceAccount: ["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"],
  alloydbCustomEndpoint: ["GOOGLE_ALLOYDB_CUSTOM_ENDPOINT"],
  universeDomain: [],
};
export type Access = Partial<Record<keyof typeof VARIABLES, string>>;

export const SETTINGS = Object.keys(VARIABLES).map((key) => `gcp:${key}`);

/** The part of a stack's config that a step needs. */
export function googleConfigIn(config: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(config).filter(([key]) => SETTINGS.includes(key)));
}

export function accessOf(config: Record<string, string>, env = process.env): Access {
  const access: Access = Object.fromEntries(
    Object.entries(VARIABLES).map(([key, names]) => [
      key,
      config[`gcp:${key}`] ?? names.map((name) => env[name]).find(Boolean),
    ]),
  );
  // As in the provider: a login in the config hides either variable, and among the variables a key beats a token.
  const usesToken = config["gcp:accessToken"] !== undefined || !access.credentials;
  return { ...access, [usesToken ? "credentials" : "accessToken"]: undefined };
}
