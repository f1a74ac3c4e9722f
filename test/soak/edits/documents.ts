/** The manifests as their author has them, and what refers to what. Pure. */
import { get, set } from "es-toolkit/compat";

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace: string; annotations?: Record<string, string> };
  [field: string]: unknown;
}

export interface Doc {
  /** Its first name, by which edits find it whatever it is called now. */
  role: string;
  file: string;
  manifest: Manifest;
  /** The second environment has adopted it. */
  isAdopted?: boolean;
  /** An edit made it, and it stays since removing it would need approval. */
  isLeftover?: boolean;
}

export type NameField = "metadata.name" | "spec.name";

const ENV_FROM = "spec.template.spec.containers[0].envFrom";

/** By kind, the fields of other manifests that hold its name. */
const REFERENCES: Record<NameField, Partial<Record<string, string[]>>> = {
  "metadata.name": {
    RabbitmqCluster: ["spec.rabbitmqClusterReference.name", "spec.source.rabbitmq.name"],
    User: ["spec.userReference.name"],
    Secret: [
      "spec.importCredentialsSecret.name",
      "spec.password.valueFrom.secretKeyRef.name",
      `${ENV_FROM}[1].secretRef.name`,
    ],
    ConfigMap: [`${ENV_FROM}[0].configMapRef.name`],
    PersistentVolumeClaim: ["spec.source.volumeSnapshot.claimName"],
    AlloyDBCluster: ["spec.clusterRef.name", "spec.instanceTypeRef.name"],
  },
  "spec.name": {
    Vhost: ["spec.vhost"],
    Exchange: ["spec.source", "spec.definition.dead-letter-exchange"],
    Queue: ["spec.destination"],
  },
};

export function labelOf({ kind, metadata }: Manifest): string {
  return `${kind} ${metadata.namespace}/${metadata.name}`;
}

export function textAt(manifest: object | undefined, path: string): string | undefined {
  const value: unknown = get(manifest, path);
  return typeof value === "string" ? value : undefined;
}

/** What the first environment's author may edit. */
export function editable(docs: Doc[]): Doc[] {
  return docs.filter(({ isAdopted, isLeftover }) => !isAdopted && !isLeftover);
}

export function manifestIn(docs: Doc[], role: string): Manifest | undefined {
  return editable(docs).find((doc) => doc.role === role)?.manifest;
}

export function isReferredTo({ kind }: Manifest, field: NameField): boolean {
  return kind in REFERENCES[field];
}

export function renameReferences(docs: Doc[], kind: string, field: NameField, from: string, to: string): void {
  for (const { manifest } of editable(docs)) {
    for (const path of REFERENCES[field][kind] ?? []) if (textAt(manifest, path) === from) set(manifest, path, to);
  }
}

/** The references that lead to no manifest. */
export function countDangling(docs: Doc[]): number {
  const references = Object.entries(REFERENCES).flatMap(([field, kinds]) =>
    Object.entries(kinds).flatMap(([kind, paths = []]) => paths.map((path) => ({ field, kind, path }))),
  );
  return docs.flatMap(({ manifest: from }) =>
    references.filter(({ field, kind, path }) => {
      const name = textAt(from, path);
      const namespace = textAt(from, path.replace(/\.name$|$/, ".namespace")) ?? from.metadata.namespace;
      const isIt = ({ manifest: to }: Doc) =>
        to.kind === kind &&
        textAt(to, field) === name &&
        (field === "spec.name" || to.metadata.namespace === namespace);
      return name !== undefined && !docs.some(isIt);
    }),
  ).length;
}
