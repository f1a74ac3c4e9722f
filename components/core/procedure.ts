import type { z } from "zod";
import type { Cluster } from "./cluster.ts";
import type { Manifest } from "./format.ts";
import type { Effect } from "./impact.ts";
import type { Task, Teardown } from "./parts.ts";

/** What a running procedure can do. */
export interface Step {
  cluster: Cluster;
  /** A person, or the policy, agreed to what `Procedure.effect` said. */
  approved: boolean;
  /** A pass planned it, and can hold it for approval after a failure. Not so under plain `pulumi`, or in a destroy. */
  gated?: boolean;
  /** Reports a finished write. The procedure must be able to carry on after a kill at each of these. */
  did(what: string): void;
  /** Reports something that the user should know, though nothing failed. */
  note(what: string): void;
  /** Polls until `blocker` returns nothing. What it returns is shown meanwhile, and is the error when time is up. */
  waitFor(blocker: () => Promise<string | undefined>): Promise<void>;
  /** What is left of the step's time limit. */
  remainingMs(): number;
}

/** The rest of the plan that a teardown is part of, on the same cluster. */
export interface Alongside {
  /** What the environment declares. It is written before any teardown runs. */
  manifests: readonly Manifest[];
  /** The teardowns that are to run, this one included. */
  teardowns: readonly Pick<Teardown, "procedure" | "input">[];
}

export interface Procedure {
  /** Part of a Pulumi resource name and of stored commands, so it must not change. */
  name: string;
  run(input: unknown, step: Step): Promise<void>;
  /** For a teardown: what running it now would cost. Without this it does not show in plans. */
  effect?(input: unknown, cluster: Cluster, alongside?: Alongside): Promise<Effect>;
}

interface Definition<Input> {
  name: string;
  /** A teardown's input is stored, so its schema must keep accepting what earlier releases wrote. */
  input: z.ZodType<Input>;
  run(input: Input, step: Step): Promise<void>;
  effect?(input: Input, cluster: Cluster, alongside?: Alongside): Promise<Effect>;
}

export interface TypedProcedure<Input> extends Procedure {
  task(input: Input, due: Effect | undefined): Task;
  teardown(input: Input): Teardown;
}

export function defineProcedure<Input>({ name, input: schema, run, effect }: Definition<Input>): TypedProcedure<Input> {
  return {
    name,
    run: (input, step) => run(schema.parse(input), step),
    effect: effect && ((input, cluster, alongside) => effect(schema.parse(input), cluster, alongside)),
    task: (input, due) => ({ part: "task", procedure: name, input, due }),
    teardown: (input) => ({ part: "teardown", procedure: name, input }),
  };
}
