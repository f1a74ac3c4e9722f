/** The fields that the three kinds share. */
import { z } from "zod";
import type { Metadata } from "../../../core/objects.ts";
import { explained, metadataSchema } from "../../../kubernetes/schema/schema.ts";
import { readCron, type Timing } from "../cron.ts";

export const cronSchema = z
  .string()
  .max(500)
  .superRefine((text, context) => {
    const reading = readCron(text);
    if ("problem" in reading)
      context.addIssue({ code: "custom", message: reading.problem, params: { fix: reading.fix } });
  });

/** Of a text that `cronSchema` accepts. */
export const timingOf = (text: string) => readCron(text) as Timing;

export const deadlineSchema = z
  .int()
  .refine(
    (seconds) => seconds >= 10,
    explained("Kubernetes may never start a run whose deadline is below 10 s.", "Use 10 or more."),
  );

export const countSchema = z.int().min(0).max(512);

export function scheduleMetadata(length: number) {
  return metadataSchema({ namespaced: true })
    .refine(({ name }) => name.length <= length, {
      path: ["name"],
      ...explained(
        "This name is too long for the label that every backup carries.",
        `Use at most ${length} characters.`,
      ),
    })
    .transform((value) => value as Metadata & { namespace: string });
}
