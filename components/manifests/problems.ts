import { withoutConcealedIn } from "../core/concealed.ts";
import { type FieldPath, type Finding, formatPath, HoldfastError, refusal } from "../core/findings.ts";
import type { Format, Manifest } from "../core/format.ts";
import { labelOf, refOf } from "../core/objects.ts";

/** Both count from 1. */
export interface Position {
  line: number;
  column: number;
}

/** Where a manifest was written. */
export interface Source {
  file: string;
  /** Where a field is, or its nearest ancestor when it is absent. After a build that may be in a patch, or unknown. */
  locate(field: FieldPath): Partial<Position> & { file?: string };
}

export interface Loaded {
  manifest: Manifest;
  /** Before its defaults were filled in. */
  written: unknown;
  /** Undefined for a plain Kubernetes object. */
  format: Format | undefined;
  source: Source;
  /** Some of its values were encrypted. */
  holdsSecrets?: boolean;
}

export interface Problem extends Finding, Partial<Position> {
  file: string;
  /** The manifest, such as `Service shop/orders`, if it could be identified. */
  subject?: string;
}

export class InvalidInput extends HoldfastError {
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    super(problems.map(formatProblem).join("\n"));
    this.problems = problems;
  }
}

export function problemAt({ manifest, source }: Loaded, finding: Finding): Problem {
  return problemIn(source, finding, labelOf(refOf(manifest)));
}

export function problemIn(source: Source, finding: Finding, subject?: string): Problem {
  return {
    ...withoutConcealedIn(finding, "message", "fix"),
    field: printablePart(finding.field),
    file: source.file,
    ...source.locate(finding.field),
    ...(subject && { subject }),
  };
}

/** A refusal of a whole file or folder. */
export function fileProblem(file: string, message: string, fix: string, position?: Partial<Position>): Problem {
  return { ...refusal([], message, fix), file, ...position };
}

/**
 * ```text
 * shop/queue.yaml:6:3: error: RabbitmqCluster shop/orders: spec.replcas: There is no such field.
 *   Did you mean "replicas"?
 * ```
 */
export function formatProblem({ file, line, column, severity, subject, field, message, fix }: Problem): string {
  const position = [file, line, column].filter(Boolean).join(":");
  const parts = [position, severity === "refusal" ? "error" : "warning", subject, formatPath(field), message];
  return `${parts.filter(Boolean).join(": ")}\n  ${fix}`;
}

/** Whether text looks like a key, name or kind, as opposed to a stray line of a config file or a secret. */
export function isPrintable(text: unknown): text is string {
  return typeof text === "string" && /^[\w./-]{1,317}$/.test(text);
}

/** One wrong indent turns a line of a config string into a key, so the path stops before a key that looks like one. */
export function printablePart(field: FieldPath): FieldPath {
  const stray = field.findIndex((key) => typeof key !== "number" && !isPrintable(key));
  return stray < 0 ? field : field.slice(0, stray);
}
