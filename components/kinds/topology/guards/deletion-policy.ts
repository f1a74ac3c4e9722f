/** Whether a removal deletes what the broker has, leaves it there, or must wait. Pure. */
import type { Keep } from "../description.ts";
import type { Load } from "../observe/index.ts";
import type { Risk } from "./risks.ts";

/** Why its own manifest forbids deleting a queue, even with approval. */
export function reasonToKeep({ always, withMessages, withConsumers }: Keep, load: Load = {}): string | undefined {
  if (always) return "its deletionPolicy is retain";
  if (withConsumers && load.consumers !== 0) return "it has consumers, and deleteIfUnused is set";
  return withMessages && load.messages !== 0 ? "it holds messages, and deleteIfEmpty is set" : undefined;
}

export interface Authority {
  approved: boolean;
  /** A later pass can ask for approval. Otherwise a person started it, and it must end. */
  gated?: boolean;
  deleteData: boolean;
}

export function decide(risks: Risk[], { approved, gated, deleteData }: Authority): "delete" | "keep" | "wait" {
  if (approved || risks.length === 0) return "delete";
  if (gated) return "wait";
  return !deleteData && risks.some(({ discards, endangers }) => discards || endangers) ? "keep" : "delete";
}
