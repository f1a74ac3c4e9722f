import { z } from "zod";
import { connectionSchema } from "./connection.ts";

/** Resolved through the package's name, so that it holds no path and means the same on every machine. */
export const STEP_COMMAND = `node -e "import('holdfast/step')"`;

/** What a step reads on standard input. Teardowns keep theirs in state, so later releases must accept it. */
export const jobSchema = z.object({
  kind: z.string(),
  procedure: z.string(),
  /** The name of the component that it belongs to. */
  owner: z.string(),
  connection: connectionSchema,
  timeoutMs: z.number(),
  input: z.unknown(),
});

export type Job = z.infer<typeof jobSchema>;

/** How a step starts its lines of output, so that the command line can tell them apart. */
export const LINE = { did: "done: ", waiting: "waiting: ", note: "note: ", failed: "failed: " } as const;
