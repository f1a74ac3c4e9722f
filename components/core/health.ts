/** How a manifest is doing. */

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  /** One of a fixed, documented list. */
  reason: string;
  message: string;
}

export interface Health {
  /** `Progressing` may become `Healthy` by waiting. `Unhealthy` needs a person, as does, by design, `WaitingFor…`. */
  state: "Healthy" | "Progressing" | "Unhealthy" | "Lost" | `WaitingFor${string}`;
  /** A pass has something to do about it, which no watch would show. */
  needsPass?: boolean;
  /** It has come to an end, and nothing is left to say how. What was last seen of it still holds. */
  isOver?: boolean;
  /** One line: what it is waiting for or suffering from, or how it is doing. */
  summary: string;
  conditions: Condition[];
  /** Facts for people and scripts, such as an address. Never a secret. */
  details?: Record<string, string>;
}

export function condition(type: string, holds: boolean | undefined, reason: string, message = ""): Condition {
  return { type, status: holds === undefined ? "Unknown" : holds ? "True" : "False", reason, message };
}
