import { HoldfastError } from "./findings.ts";

/** The API server answered, and said no. */
export class ApiError extends HoldfastError {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** For `.catch`: only a 404 means that something is absent. */
export function absent(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}

/** The innermost cause, since `fetch` itself only ever says "fetch failed". */
export function reasonOf(error: unknown): string {
  if (error instanceof HoldfastError) return error.message;
  const { cause, message } = error as { cause?: unknown; message?: string };
  return cause ? reasonOf(cause) : message || String(error);
}

/** For `.catch`: what does not answer is unknown, which callers must not take for empty. */
export function unanswered(error: unknown): undefined {
  if (error instanceof HoldfastError) return undefined;
  throw error;
}
