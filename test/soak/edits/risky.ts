/** Edits that may cost something. Nothing here says which of them do: that is for holdfast to find out. Pure. */
import { remove, uniq } from "es-toolkit/array";
import { set } from "es-toolkit/compat";
import { OLDER } from "../../support/rabbitmq.ts";
import { MAJOR } from "../../support/teamcity.ts";
import { type Doc, editable, isReferredTo, manifestIn, type NameField, renameReferences, textAt } from "./documents.ts";
import { type Edit, type Moment, setting } from "./edit.ts";
import { addingTopology } from "./everyday.ts";

const DELETE_DATA = "metadata.annotations['holdfast.dev/delete-data']";
const CLAIM_POLICY = "spec.override.statefulSet.spec.persistentVolumeClaimRetentionPolicy";

const DEFINITIONS = [
  { "max-length": 5 },
  { "max-length-bytes": 10 },
  { "message-ttl": 1 },
  { expires: 500 },
  { "max-length": 5, overflow: "reject-publish" },
  { "consumer-timeout": 3_600_000 },
];

function policies({ serial, namespace }: Moment): Edit[] {
  const name = `policy-${serial}`;
  return ["^orders$", "^(audit|retries)$"].flatMap((pattern) =>
    DEFINITIONS.map((definition) => ({
      ...addingTopology("Policy", name, namespace, () => ({ name, pattern, priority: 10 + serial, definition })),
      says: `add Policy ${name}: ${JSON.stringify(definition)} for ${pattern}, above all others`,
    })),
  );
}

export function changes(moment: Moment): Edit[] {
  const { docs, serial } = moment;
  const deleting = (role: string) => ({ [DELETE_DATA]: manifestIn(docs, role)?.metadata.name });
  const unmet = (edit: Edit) => ({ ...edit, isNeverApproved: true });
  return [
    ...policies(moment),
    setting("tight", { "spec.priority": 9 }),
    setting("tight", { "spec.pattern": "^(audit|orders)$" }),
    setting("roomy", { "spec.pattern": "^audit-log$" }),
    setting("roomy", { "spec.applyTo": "exchanges" }),
    setting("roomy", { "spec.definition.max-length": 3 }),
    setting("roomy", { "spec.definition.max-length": 100_000 + serial }),
    setting("dead-letters", { "spec.definition": { "consumer-timeout": 3_600_000 } }),
    setting("dead-letters", { "spec.definition.dead-letter-routing-key": "nowhere" }),
    setting("to-orders", { "spec.routingKey": "purchase" }),
    setting("to-orders", { "spec.destination": "audit" }),
    setting("orders", { "spec.type": "classic" }),
    unmet(setting("orders", { "spec.vhost": undefined })),
    setting("audit", { "spec.deletionPolicy": undefined }),
    setting("events", { "spec.type": "topic" }),
    setting("shop", { "spec.defaultQueueType": "quorum" }),
    setting("app", { "spec.tags": ["monitoring"] }),
    setting("app", { "spec.importCredentialsSecret": undefined }),
    setting("app-in-shop", { "spec.permissions.write": undefined }),
    setting("app-in-shop", { "spec.vhost": "/" }),
    setting("sessions", { "spec.rabbitmqClusterReference.name": "bus" }),
    setting("bus", { "spec.image": OLDER }),
    setting("bus", { "spec.persistence.storage": "0" }),
    unmet(setting("bus", { ...deleting("bus"), "spec.replicas": 0, [CLAIM_POLICY]: { whenScaled: "Delete" } })),
    setting("cache", { "spec.rabbitmq.additionalConfig": `channel_max = ${1_000 + serial}` }),
    setting("cache", { "spec.resources": { requests: { memory: "600Mi" }, limits: { memory: "600Mi" } } }),
    setting("cache", { "spec.rabbitmq.additionalPlugins": ["rabbitmq_stomp"] }),
    unmet(setting("cache", { "spec.replicas": 0 })),
    ...["bus", "files", "ci", "orders", "shop", "primary"].map((role) => setting(role, deleting(role))),
    ...["definitions", "snapshots"].flatMap((role) => [
      setting(role, { "spec.backupRetentionPolicy": { backupRetention: 1 } }),
      setting(role, { "spec.backupRetentionPolicy": { keepDaily: 2 } }),
      setting(role, { "spec.backupRetentionPolicy": { backupRetention: 7, keepWeekly: 4 } }),
    ]),
    setting("definitions", { "spec.source.rabbitmq.name": "cache" }),
    setting("ci", { "spec.image": `jetbrains/teamcity-server:${MAJOR}` }),
    setting("ci", { "spec.dataDirVolumeClaim.name": "ci-storage" }),
    setting("ci", { "spec.mainNode.name": "ci-first" }),
    setting("db", { "spec.continuousBackupConfig.recoveryWindowDays": 1 }),
    setting("db", { "spec.location": "europe-west4" }),
    setting("primary", { "spec.machineConfig.cpuCount": 4 }),
    setting("reports", { "spec.databaseRoles": ["alloydbsuperuser", "pg_monitor"] }),
    setting("reports", { "spec.databaseRoles": ["pg_read_all_data"] }),
    setting("web", { "spec.replicas": undefined }),
    setting("closed", { "spec.podSelector.matchLabels.app": "wbe" }),
    setting("closed", { "spec.ingress": [{}] }),
    setting("api-key", { stringData: { other: "value" } }),
    setting("files", { "spec.storageClassName": "fixed" }),
    setting("reader", { "rules[0].verbs": ["get", "list"] }),
  ];
}

/** There is one other name for each, so that renames cannot fill the machine with brokers. */
function renaming(role: string, field: NameField, withReferences: boolean): Edit {
  const to = `${role}-two`;
  return {
    role,
    says: `${role}: rename ${field} to ${to}${withReferences ? ", with its references" : ""}`,
    apply(docs) {
      const manifest = manifestIn(docs, role);
      if (!manifest) return;
      if (withReferences) renameReferences(docs, manifest.kind, field, textAt(manifest, field)!, to);
      set(manifest, field, to);
    },
  };
}

export function renames({ docs }: Moment): Edit[] {
  return originals(docs).flatMap(({ role, manifest }) =>
    (["metadata.name", "spec.name"] as const)
      .filter((field) => textAt(manifest, field))
      .flatMap((field) => [
        renaming(role, field, false),
        ...(isReferredTo(manifest, field) ? [renaming(role, field, true)] : []),
      ]),
  );
}

function onDoc(role: string, says: string, change: (doc: Doc) => void): Edit {
  const apply = (docs: Doc[]) => editable(docs).forEach((doc) => doc.role === role && change(doc));
  return { role, says: `${role}: ${says}`, apply };
}

const ADOPTED = ["web", "settings", "closed", "api-key", "files", "jobs", "retries", "to-orders", "snapshots", "ci"];

export function moves({ docs, serial, otherNamespace }: Moment): Edit[] {
  const files = [...filesOf(docs), "misc"];
  return originals(docs).flatMap(({ role }, index) => {
    const file = files[(serial + index) % files.length]!;
    return [
      onDoc(role, `move to ${file}.yaml`, (doc) => (doc.file = file)),
      setting(role, { "metadata.namespace": otherNamespace }),
      ...(ADOPTED.includes(role)
        ? [onDoc(role, "move to the second environment", (doc) => (doc.isAdopted = true))]
        : []),
    ];
  });
}

function removing(says: string, roles: string[]): Edit {
  return {
    role: roles[0]!,
    says,
    apply: (docs) => void remove(docs, (doc) => roles.includes(doc.role) && editable([doc]).length > 0),
  };
}

export function removals({ docs, serial }: Moment): Edit[] {
  const ofFiles = filesOf(docs).flatMap((file) => {
    const roles = editable(docs).flatMap((doc) => (doc.file === file ? doc.role : []));
    const tail = roles.slice(1 + (serial % Math.max(1, roles.length - 1)));
    return [
      removing(`remove ${file}.yaml, with ${roles.join(", ")}`, roles),
      ...(tail.length > 0 ? [removing(`cut ${file}.yaml short, before ${tail.join(", ")}`, tail)] : []),
    ];
  });
  return [...originals(docs).map(({ role }) => removing(`remove ${role}`, [role])), ...ofFiles];
}

/** What was added later holds nothing. */
function originals(docs: Doc[]): Doc[] {
  return editable(docs).filter(({ role }) => !/-\d+$/.test(role));
}

function filesOf(docs: Doc[]): string[] {
  return uniq(originals(docs).map(({ file }) => file));
}
