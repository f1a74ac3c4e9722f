/** What Google would reject in the middle of an update, found in one manifest alone. */
import { deletesData, fieldOfOption } from "../../../core/annotations.ts";
import { type FieldPath, type Finding, refusal, warning } from "../../../core/findings.ts";
import { checkMachine } from "../machines.ts";
import { CONNECTOR, ID } from "../names.ts";
import { idOf } from "../references.ts";
import type { AlloyManifest, ClusterManifest, InstanceManifest, UserManifest } from "../schema/index.ts";
import { labelsOf } from "../wanted.ts";

const LABEL_KEY = /^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$/u;
const LABEL_VALUE = /^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u;
const MOST_LABELS = 64;

/** Google returns midnight as `{}`, which the provider reads as no time, and then rejects as its own input. */
export const MIDNIGHT = "Google's provider cannot read back a maintenance window that starts at midnight UTC.";

export function* check(manifest: AlloyManifest): Generator<Finding> {
  if (deletesData(manifest) && manifest.metadata.annotations?.[`${CONNECTOR}deletion-policy`] === "abandon") {
    yield refusal(
      fieldOfOption("delete-data"),
      `This asks for a deletion, and ${CONNECTOR}deletion-policy for none.`,
      "Keep one of the two.",
    );
  }
  const idField = manifest.spec.resourceID ? ["spec", "resourceID"] : ["metadata", "name"];
  if (manifest.kind === "AlloyDBUser") return yield* checkUser(manifest, idField);
  if (!ID.test(idOf(manifest))) {
    const fix = 'Set spec.resourceID to at most 63 lower-case letters, digits and "-", with a letter first.';
    yield refusal(idField, `${JSON.stringify(idOf(manifest))} is not an id that AlloyDB takes.`, fix);
  }
  yield* checkLabels(labelsOf(manifest), ["metadata", "labels"]);
  yield* manifest.kind === "AlloyDBCluster" ? checkCluster(manifest) : checkInstance(manifest);
}

function* checkLabels(labels: Record<string, string>, field: FieldPath): Generator<Finding> {
  const entries = Object.entries(labels);
  if (entries.length > MOST_LABELS)
    yield refusal(field, `Google takes ${MOST_LABELS} labels, and these are ${entries.length}.`, "Remove some.");
  for (const [key, value] of entries) {
    if (LABEL_KEY.test(key) && LABEL_VALUE.test(value)) continue;
    const fix = 'Use lower-case letters, digits, "_" and "-", and start the key with a letter.';
    yield refusal([...field, key], `Google does not take the label ${key}=${value}.`, fix);
  }
}

function* checkCluster(manifest: ClusterManifest): Generator<Finding> {
  const { spec } = manifest;
  const isSecondary = spec.clusterType === "SECONDARY";
  const { quantityBasedRetention, timeBasedRetention, labels = {} } = spec.automatedBackupPolicy ?? {};
  if (!spec.networkRef === !spec.networkConfig) {
    yield refusal(
      ["spec", "networkConfig"],
      "A cluster names its network once.",
      "Give networkConfig.networkRef, or the older networkRef.",
    );
  }
  if (isSecondary !== !!spec.secondaryConfig) {
    yield refusal(
      ["spec", "secondaryConfig"],
      "This goes with clusterType: SECONDARY, and only with that.",
      "Give both, or neither.",
    );
  }
  if (isSecondary && spec.initialUser) {
    yield refusal(
      ["spec", "initialUser"],
      "A secondary cluster takes its users from the primary, and Google refuses this.",
      "Remove it.",
    );
  }
  if (quantityBasedRetention && timeBasedRetention) {
    yield refusal(
      ["spec", "automatedBackupPolicy", "timeBasedRetention"],
      "Backups are kept by count or by age.",
      "Keep one of the two.",
    );
  }
  if ([spec.restoreBackupSource, spec.restoreContinuousBackupSource, spec.secondaryConfig].filter(Boolean).length > 1) {
    const fix = "Keep one of restoreBackupSource, restoreContinuousBackupSource and secondaryConfig.";
    yield refusal(["spec"], "A cluster takes its data from one source.", fix);
  }
  const start = spec.maintenanceUpdatePolicy?.maintenanceWindows?.[0]?.startTime;
  const startField = ["spec", "maintenanceUpdatePolicy", "maintenanceWindows", 0, "startTime"];
  if (start?.minutes) {
    yield warning([...startField, "minutes"], "Google documents windows that start on the hour only.", "Remove it.");
  } else if (start?.hours === 0) yield refusal(startField, MIDNIGHT, "Set hours to 1 or 23.");
  if (isSecondary && deletesData(manifest) && spec.deletionPolicy !== "FORCE") {
    yield refusal(
      ["spec", "deletionPolicy"],
      "A secondary's instance goes only with its cluster, and only by force.",
      "Set it to FORCE.",
    );
  }
  yield* checkLabels(labels, ["spec", "automatedBackupPolicy", "labels"]);
}

function* checkInstance({ spec }: InstanceManifest): Generator<Finding> {
  const type = spec.instanceType ?? spec.instanceTypeRef?.external;
  const { enablePublicIp, enableOutboundPublicIp, authorizedExternalNetworks = [] } = spec.networkConfig ?? {};
  if (!spec.instanceType && !spec.instanceTypeRef) {
    yield refusal(["spec", "instanceType"], "The instance has no type.", "Give instanceType or instanceTypeRef.");
  }
  if ((type === "READ_POOL") !== !!spec.readPoolConfig) {
    yield refusal(
      ["spec", "readPoolConfig"],
      "This goes with the type READ_POOL, and only with that.",
      "Give both, or neither.",
    );
  }
  if (type === "READ_POOL") {
    if (spec.availabilityType)
      yield warning(["spec", "availabilityType"], "A read pool has none, so this is not sent.", "Remove it.");
    if (spec.gceZone) yield refusal(["spec", "gceZone"], "A read pool cannot pick its zone.", "Remove it.");
    if (enableOutboundPublicIp)
      yield refusal(["spec", "networkConfig", "enableOutboundPublicIp"], "A read pool cannot have this.", "Remove it.");
  } else if (spec.gceZone && spec.availabilityType !== "ZONAL") {
    yield refusal(
      ["spec", "gceZone"],
      "Only a ZONAL instance has a zone.",
      "Set availabilityType: ZONAL, or remove it.",
    );
  }
  if (authorizedExternalNetworks.length > 0 && !enablePublicIp) {
    yield refusal(
      ["spec", "networkConfig", "authorizedExternalNetworks"],
      "These need a public address.",
      "Set enablePublicIp: true, or remove them.",
    );
  }
  if (enablePublicIp && spec.databaseFlags?.["password.enforce_complexity"] !== "on") {
    const fix = 'Add password.enforce_complexity: "on" to databaseFlags.';
    yield warning(
      ["spec", "networkConfig", "enablePublicIp"],
      "Google may refuse a public address unless passwords must be complex.",
      fix,
    );
  }
  if (spec.queryInsightsConfig && spec.observabilityConfig) {
    yield refusal(
      ["spec", "observabilityConfig"],
      "This takes the place of queryInsightsConfig.",
      "Keep one of the two.",
    );
  }
  yield* checkMachine(spec.machineConfig);
}

function* checkUser(manifest: UserManifest, idField: FieldPath): Generator<Finding> {
  // The provider puts the id into its URLs as it is.
  if (!/^\w[\w.@-]{0,62}$/.test(idOf(manifest))) {
    yield refusal(
      idField,
      `${JSON.stringify(idOf(manifest))} cannot name a user.`,
      'Use at most 63 letters, digits, "_", ".", "@" and "-".',
    );
  }
  if (manifest.spec.userType === "ALLOYDB_IAM_USER" && manifest.spec.password) {
    yield refusal(["spec", "password"], "An IAM user logs in with a token.", "Remove it.");
  }
}
