/** Checks of `additionalConfig`. Findings give the line and the key but never a value, which may be a password. */
import { type Finding, refusal, warning } from "../../../core/findings.ts";
import { type IniFault, parseIni } from "../render/ini.ts";
import { configuredUser, ownsDefaultUser } from "../render/settings.ts";
import type { RabbitmqManifest } from "../schema/index.ts";

const FIELD = ["spec", "rabbitmq", "additionalConfig"];

const FAULTS: Record<IniFault, [what: string, fix: string]> = {
  "no-separator": ["is not a setting", 'Write "key = value", or start a comment with "#".'],
  "bad-key": ["has no usable key", 'Write "key = value", with no quotes or spaces in the key.'],
  section: ["opens a [section], which rabbitmq.conf does not have", "Remove it, and write each key in full."],
  "colon-in-key": ['would be split at the ":" in its key', "Move the setting to advancedConfig."],
  truncated: [
    'would lose its value from the first "#" or ";"',
    "Use a value without them, or move the setting to advancedConfig. For a comment, put a space before the marker.",
  ],
  "raw-quotes": ["is quoted with backticks or triple quotes, which RabbitMQ does not read", "Remove the quotes."],
  "bad-continuation": [
    "ends in a backslash, which would be dropped and join the next line to the value",
    "Remove the backslash, or move the setting to advancedConfig.",
  ],
  unquoted: [
    "reaches the broker without the quotes around its value",
    "Remove them; if they are part of the value, move the setting to advancedConfig.",
  ],
};

export function* checkConfig(manifest: RabbitmqManifest): Generator<Finding> {
  for (const { fault, line, key } of parseIni(manifest.spec.rabbitmq.additionalConfig).problems) {
    const [what, fix] = FAULTS[fault];
    // Whoever quotes a value nearly always means what is inside, and the operator reads it so too.
    const finding = fault === "unquoted" ? warning : refusal;
    yield finding(FIELD, `Its line ${line}${key ? ` (${key})` : ""} ${what}.`, fix);
  }
  const { username, password } = configuredUser(manifest);
  if ((username || password) && !ownsDefaultUser(manifest)) {
    yield warning(
      FIELD,
      "default_user or default_pass here wins over the user from spec.secretBackend.",
      "Remove those lines.",
    );
  } else if (password) {
    yield warning(
      FIELD,
      "default_pass is stored in clear in a ConfigMap.",
      "Remove it to have a password generated, or use spec.secretBackend.externalSecret.",
    );
  }
}
