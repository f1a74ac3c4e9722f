/** Posts a line to a webhook when an environment's state changes, in the form that Slack's incoming webhooks take. */
import pRetry, { AbortError } from "p-retry";
import type { View } from "./view.ts";

const LONGEST_TEXT = 2_000;

/** Equal for two views that people need not be told apart. */
export function newsOf({ state, held, counts, manifests }: View): string {
  const lost = manifests.flatMap(({ id, health }) => (state === "Lost" && health === state ? id : []));
  return [state, ...lost, state === "Held" && held?.id, counts.fights > 0 && "fight"].filter(Boolean).join(" ");
}

/** Slack reads these three as markup, with which a manifest's text could call a whole channel. */
export function slackText(project: string, { name, state, message }: View): string {
  const text = `${project}/${name}: ${state}. ${message}`.slice(0, LONGEST_TEXT);
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** The address is a secret, so no error holds it. */
export async function post(url: string, text: string): Promise<void> {
  const body = JSON.stringify({ text, mrkdwn: false });
  await pRetry(
    async () => {
      const request = {
        method: "POST",
        headers: { "content-type": "application/json" },
        body,
        signal: AbortSignal.timeout(10_000),
      };
      const response = await fetch(url, request).catch(() =>
        Promise.reject(new Error("The webhook cannot be reached.")),
      );
      await response.body?.cancel();
      const Failure = response.status === 429 || response.status >= 500 ? Error : AbortError;
      if (!response.ok) throw new Failure(`The webhook answered ${response.status}.`);
    },
    { retries: 6, unref: true },
  );
}
