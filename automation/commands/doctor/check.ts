export interface Check {
  /** What was looked at, such as "Pulumi" or "dev: cluster local". */
  subject: string;
  /** A `warning` does not stop a pass. */
  result: "ok" | "warning" | "failed";
  message: string;
  fix?: string;
}

export const ok = (subject: string, message: string): Check => ({ subject, result: "ok", message });
export const warned = (subject: string, message: string, fix: string): Check => ({
  subject,
  result: "warning",
  message,
  fix,
});
export const failed = (subject: string, message: string, fix?: string): Check => ({
  subject,
  result: "failed",
  message,
  fix,
});
