/** An environment's pause. It is a tag of its stack, which anyone who can update that sees, and which takes no lock. */
import { z } from "zod";
import { HoldfastError } from "../core/findings.ts";

export const PAUSE_TAG = "holdfast:pause";
const MOST_BYTES = 256;

/** Stored data. A resume is kept too, so that the later of two requests can be told. */
export const pauseSchema = z.object({
  by: z.string(),
  at: z.iso.datetime(),
  paused: z.boolean(),
  reason: z.string().optional(),
});

export type Pause = z.infer<typeof pauseSchema>;

export function pauseIn(tags: Record<string, string> | null | undefined): Pause | undefined {
  const text = tags?.[PAUSE_TAG];
  try {
    return text === undefined ? undefined : pauseSchema.parse(JSON.parse(text));
  } catch {
    throw new HoldfastError(
      `The stack's tag ${PAUSE_TAG} cannot be read. Set it again with \`holdfast pause\` or \`holdfast resume\`.`,
    );
  }
}

/** A tag has room for only so much of the reason and the name. */
export function tagOf(pause: Pause): string {
  const [text, { by, reason }] = [JSON.stringify(pause), pause];
  if (Buffer.byteLength(text) <= MOST_BYTES) return text;
  const shorter = (words: string) =>
    words
      .slice(0, -1)
      .toWellFormed()
      .replace(/\uFFFD$/, "");
  return tagOf(reason ? { ...pause, reason: shorter(reason) } : { ...pause, by: shorter(by) });
}

export function describePause({ by, reason }: Pick<Pause, "by" | "reason">): string {
  return `Paused by ${by}${reason ? `: ${reason}` : "."}`;
}

export class Paused extends HoldfastError {
  readonly headline: string;

  constructor(pause: Pause, environment: string) {
    const headline = describePause(pause).replace(/\.?$/, ".");
    super(
      `${headline} Nothing was changed. End the pause with \`holdfast resume ${environment}\`, ` +
        `or apply once in spite of it with \`holdfast up ${environment} --despite-pause\`.`,
    );
    this.headline = headline;
  }
}
