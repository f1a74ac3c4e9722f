/** What an edit is. */
import { set, unset } from "es-toolkit/compat";
import { type Doc, manifestIn } from "./documents.ts";
import type { Seen } from "./oracle/look.ts";

export type Sort = "everyday" | "change" | "rename" | "move" | "removal";

export interface Edit {
  /** The manifest that it is about. */
  role: string;
  says: string;
  /** It runs again whenever an earlier edit is taken back, so its manifest may be gone or have another name. */
  apply(docs: Doc[]): void;
  /** It leaves manifests that cannot all be met, as a queue on a stopped broker cannot. */
  isNeverApproved?: boolean;
  /** An everyday edit: how to see that it took effect, and the manifests that it needs beside its own. */
  everyday?: { isLive(seen: Seen): boolean; needs: string[] };
}

/** What an edit may depend on when it is drawn. */
export interface Moment {
  docs: Doc[];
  serial: number;
  namespace: string;
  otherNamespace: string;
}

/** Sets fields by their paths, and removes those that are undefined. */
export function setting(role: string, fields: Record<string, unknown>): Edit {
  const words = Object.entries(fields).map(([path, value]) =>
    value === undefined ? `remove ${path}` : `set ${path} to ${JSON.stringify(value)}`,
  );
  return {
    role,
    says: `${role}: ${words.join(", ")}`,
    apply(docs) {
      const manifest = manifestIn(docs, role) ?? {};
      for (const [path, value] of Object.entries(fields)) {
        if (value === undefined) unset(manifest, path);
        else set(manifest, path, structuredClone(value));
      }
    },
  };
}
