/** Edits that must need nobody, each with a way to see that it took effect. Pure. */
import { remove } from "es-toolkit/array";
import { get } from "es-toolkit/compat";
import { BUGFIX } from "../../support/teamcity.ts";
import { type Doc, manifestIn, textAt } from "./documents.ts";
import { type Edit, type Moment, setting } from "./edit.ts";
import { deployment, inFile, topologyIn } from "./environment.ts";
import type { Seen } from "./oracle/look.ts";

/** Stands for every other removal, since removals wait together. */
export const REMOVALS = "(removals)";

const IN_SHOP = ["bus", "shop"];

function shown(edit: Edit, isLive: (seen: Seen) => boolean, needs: string[] = []): Edit {
  return { ...edit, everyday: { isLive, needs } };
}

function anyHas(kind: string, path: string, value: unknown) {
  return ({ objects }: Seen) => objects.some((object) => object.kind === kind && get(object, path) === value);
}

/** A new manifest for the broker, which follows the names that the cluster and the vhost have in the files. */
export function addingTopology(kind: string, name: string, namespace: string, spec: (docs: Doc[]) => object): Edit {
  return {
    role: name,
    says: `add ${kind} ${name}`,
    apply(docs) {
      const { metadata } = manifestIn(docs, "bus") ?? { metadata: { name: "bus", namespace } };
      const make = topologyIn("added", namespace, { name: metadata.name, namespace: metadata.namespace });
      const vhost = kind === "User" ? {} : { vhost: nameOf(docs, "shop") };
      docs.push(make(kind, name, { ...vhost, ...spec(docs) }));
    },
  };
}

function nameOf(docs: Doc[], role: string): string {
  return textAt(manifestIn(docs, role), "spec.name") ?? role;
}

function additions({ serial, namespace }: Moment): Edit[] {
  const name = `new-${serial}`;
  const adding = (kind: string, list: keyof Seen["definitions"], spec: (docs: Doc[]) => object, ...needs: string[]) =>
    shown(
      addingTopology(kind, name, namespace, spec),
      ({ definitions }) => definitions[list].some((each) => new RegExp(`"${name}\\b`).test(JSON.stringify(each))),
      [...IN_SHOP, ...needs],
    );
  const route = (docs: Doc[]) => ({ source: nameOf(docs, "events"), destination: nameOf(docs, "orders") });
  return [
    adding("Queue", "queues", () => ({ name })),
    adding("User", "users", () => ({})),
    adding("Policy", "policies", () => ({ name, pattern: "^no-such-queue$", definition: { "max-length": 1 } })),
    adding(
      "Binding",
      "bindings",
      (docs) => ({ ...route(docs), destinationType: "queue", routingKey: name }),
      "events",
      "orders",
    ),
  ];
}

function labels({ serial }: Moment): Edit[] {
  const [path, value] = [`metadata.labels.edit-${serial}`, "yes"];
  const label = (role: string, kind: string, ...needs: string[]) =>
    shown(setting(role, { [path]: value }), anyHas(kind, path, value), needs);
  return [
    label("bus", "StatefulSet"),
    label("cache", "StatefulSet"),
    label("web", "Deployment", "settings", "api-key"),
    label("settings", "ConfigMap"),
    label("api-key", "Secret"),
    label("files", "PersistentVolumeClaim"),
    label("closed", "NetworkPolicy"),
    label("reader", "Role"),
    shown(setting("db", { [path]: value }), ({ google }) =>
      Object.values(google).some((resource) => get(resource, `labels.edit-${serial}`) === value),
    ),
  ];
}

/** A later edit of the same field may be what is live. */
function atLeast(kind: string, name: RegExp, path: string, least: number) {
  return ({ objects }: Seen) =>
    objects.some(
      (object) =>
        object.kind === kind && name.test(object.metadata.name) && parseInt(textAt(object, path) ?? "") >= least,
    );
}

function settings({ serial }: Moment): Edit[] {
  const [size, request] = [serial + 2, "spec.resources.requests.storage"];
  const larger = (role: string, path: string, claim: RegExp) =>
    shown(setting(role, { [path]: `${size}Gi` }), atLeast("PersistentVolumeClaim", claim, request, size));
  const image = `jetbrains/teamcity-server:${BUGFIX}`;
  const line = `channel_max = ${1_000 + serial}`;
  const schedule = `${serial % 60} ${Math.floor(serial / 60) % 24} 29 2 *`;
  return [
    shown(setting("settings", { "data.level": `${serial}` }), atLeast("ConfigMap", /^settings/, "data.level", serial)),
    shown(setting("bus", { "spec.rabbitmq.additionalConfig": line }), ({ objects }) =>
      objects.some(({ data }) =>
        textAt(data, "['userDefinedConfiguration.conf']")?.replaceAll(/ +/g, " ").includes(line),
      ),
    ),
    larger("files", request, /^files/),
    larger("bus", "spec.persistence.storage", /^persistence-bus/),
    shown(
      setting("ci", { "spec.image": image }),
      anyHas("StatefulSet", "spec.template.spec.containers[0].image", image),
    ),
    shown(setting("snapshots", { "spec.schedule": schedule }), anyHas("CronJob", "spec.schedule", schedule), ["files"]),
  ];
}

/** One is added if there is none, and otherwise removed. */
function workers({ docs, serial, namespace }: Moment): Edit {
  const present = docs.find(({ role, isLeftover }) => role.startsWith("worker-") && !isLeftover)?.role;
  const role = present ?? `worker-${serial}`;
  const exists = anyHas("Deployment", "metadata.name", role);
  if (present) {
    const apply = (all: Doc[]) => void remove(all, (doc) => doc.role === role);
    return shown({ role, says: `remove Deployment ${role}`, apply }, (seen) => !exists(seen), [REMOVALS]);
  }
  const added = () => inFile("added", namespace)("apps/v1", "Deployment", role, deployment(role, 1));
  return shown({ role, says: `add Deployment ${role}`, apply: (all) => void all.push(added()) }, exists);
}

export function everydayEdits(moment: Moment): Edit[] {
  return [...additions(moment), ...labels(moment), ...settings(moment), workers(moment)];
}
