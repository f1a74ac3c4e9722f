/** One Google project's AlloyDB. No database runs. */
import { randomUUID } from "node:crypto";
import type { JsonObject } from "../../components/kubernetes/schema/values.ts";
import { block, numbered, shownCluster, shownInstance, shownUser } from "./defaults.ts";

export interface Switches {
  /** How long an operation stays open. */
  operationMs: number;
  /** Answers 409 to a write while the cluster, its primary or one of its secondaries has an operation open. */
  conflicts: boolean;
  /** So many of the next requests get a 429. */
  throttled: number;
  /** So many of the next writes get a 400. */
  refused: number;
  /** Every request gets a 403. */
  forbidden: boolean;
  /** Incremental backups build on every backup, so none can be deleted. */
  chained: boolean;
  pageSize: number;
}

export interface Request {
  method: string;
  /** Without the version. */
  path: string;
  query: Record<string, string>;
  body: JsonObject;
}

export class Refusal extends Error {
  readonly code: number;
  readonly status: string;

  constructor(code: number, status: string, message: string) {
    super(message);
    [this.code, this.status] = [code, status];
  }
}

const invalid = (why: string) => new Refusal(400, "INVALID_ARGUMENT", `The request was invalid: ${why}`);
const unready = (why: string) => new Refusal(400, "FAILED_PRECONDITION", `The request was invalid: ${why}`);
const clusterIn = (name: string) => name.split("/").slice(0, 6).join("/");
const collectionOf = (name: string) => name.split("/").at(-2);
const now = () => new Date().toISOString();

export class Project {
  readonly switches: Switches = {
    operationMs: 200,
    conflicts: false,
    throttled: 0,
    refused: 0,
    forbidden: false,
    chained: false,
    pageSize: 2,
  };
  /** By name, as they were sent: passwords included. */
  readonly stored = new Map<string, JsonObject>();
  /** The cluster of each open operation. */
  readonly #open = new Map<string, string>();
  #addresses = 1;

  answer(request: Request): JsonObject {
    const { method, query, body } = request;
    const { switches } = this;
    if (switches.forbidden) throw new Refusal(403, "PERMISSION_DENIED", `Permission denied on '${request.path}'`);
    if (switches.throttled > 0 && switches.throttled--) throw new Refusal(429, "RESOURCE_EXHAUSTED", "Quota exceeded");
    if (method !== "GET" && switches.refused > 0 && switches.refused--)
      throw invalid("invalid cluster state MAINTENANCE");

    const [path = "", verb] = request.path.split(/:(?=\w+$)/);
    const isCollection = path.split("/").length % 2 === 1;
    switch (`${method} ${isCollection ? path.split("/").at(-1) : "one"}${verb ? `:${verb}` : ""}`) {
      case "GET one":
        return this.#shown(this.#find(path));
      case "GET clusters":
      case "GET instances":
      case "GET users":
      case "GET backups":
        return this.#page(path, Number(query.pageToken ?? 0));
      case "POST clusters":
        return this.#createCluster(`${path}/${query.clusterId}`, { ...body, clusterType: "PRIMARY" }, "create");
      case "POST clusters:createsecondary":
        if (body.initialUser) throw invalid("initial user must not be provided for a secondary cluster");
        this.#requireLeader(String(block(body.secondaryConfig).primaryClusterName));
        return this.#createCluster(
          `${path}/${query.cluster_id}`,
          { ...body, clusterType: "SECONDARY" },
          "createsecondary",
        );
      case "POST clusters:restore":
        return this.#restore(`${path}/${query.clusterId ?? String(body.clusterId)}`, body);
      case "POST instances":
      case "POST instances:createsecondary":
        return this.#createInstance(`${path}/${query.instanceId}`, body, verb ?? "create");
      case "POST users":
        return this.#writeUser({ ...body, name: `${path}/${query.userId}` });
      case "POST backups":
        return this.#createBackup(`${path}/${query.backupId}`, body);
      case "PATCH one":
        return this.#update(this.#find(path), (query.updateMask ?? "").split(","), body);
      case "PATCH one:upgrade":
        return this.#change(this.#find(path), "upgrade", (cluster) => (cluster.databaseVersion = body.version));
      case "POST one:promote":
      case "POST one:switchover":
        return this.#promote(this.#find(path), verb!);
      case "DELETE one":
        return this.#delete(this.#find(path), query.force === "true");
      default:
        throw invalid(`the sandbox's AlloyDB has no ${method} ${request.path}`);
    }
  }

  #find(name: string): JsonObject {
    const found = this.stored.get(name);
    if (found) return found;
    const message =
      collectionOf(name) === "users"
        ? `user ${name.split("/").at(-1)} does not exist`
        : `Resource '${name}' was not found`;
    throw new Refusal(404, "NOT_FOUND", message);
  }

  #within(prefix: string): JsonObject[] {
    return [...this.stored.values()].filter(({ name }) => String(name).replace(/\/[^/]+$/, "") === prefix);
  }

  #shown(resource: JsonObject): JsonObject {
    const show = { clusters: shownCluster, instances: shownInstance, users: shownUser }[
      collectionOf(String(resource.name))!
    ];
    return show ? show(resource) : resource;
  }

  #page(path: string, start: number): JsonObject {
    const [all, end] = [this.#within(path), start + this.switches.pageSize];
    const items = all.slice(start, end).map((each) => this.#shown(each));
    return {
      ...(items.length > 0 && { [path.split("/").at(-1)!]: items }),
      ...(end < all.length && { nextPageToken: String(end) }),
    };
  }

  #leaderOf(cluster: string): JsonObject | undefined {
    return this.#within(`${cluster}/instances`).find(({ instanceType }) => instanceType !== "READ_POOL");
  }

  #requireLeader(cluster: string): void {
    this.#find(cluster);
    if (this.#leaderOf(cluster)?.state !== "READY")
      throw unready(`cluster ${cluster} has no primary instance that is ready`);
  }

  /** Gives the primary of the cluster that `resource` is, or is in. */
  #requireQuiet(resource: JsonObject): string {
    const own = clusterIn(String(resource.name));
    const family = String(block((this.stored.get(own) ?? resource).secondaryConfig).primaryClusterName ?? own);
    if (this.switches.conflicts && [...this.#open.values()].includes(family)) {
      throw new Refusal(409, "ABORTED", `unable to queue the operation: another is running on ${family}`);
    }
    return family;
  }

  #operate(resource: JsonObject, verb: string, begin: () => void, finish: () => void): JsonObject {
    const target = String(resource.name);
    const name = `${target.split("/").slice(0, 4).join("/")}/operations/operation-${randomUUID()}`;
    const type = "type.googleapis.com/google.cloud.alloydb.v1beta.OperationMetadata";
    const metadata = {
      "@type": type,
      apiVersion: "v1beta",
      createTime: now(),
      requestedCancellation: false,
      target,
      verb,
    };
    this.#open.set(name, this.#requireQuiet(resource));
    this.stored.set(name, { name, done: false, metadata });
    begin();
    setTimeout(() => {
      finish();
      this.#open.delete(name);
      const response = this.stored.has(target)
        ? this.#shown(resource)
        : { "@type": "type.googleapis.com/google.protobuf.Empty" };
      this.stored.set(name, { name, done: true, metadata: { ...metadata, endTime: now() }, response });
    }, this.switches.operationMs).unref();
    return { name, done: false, metadata };
  }

  #create(name: string, body: JsonObject, verb: string): JsonObject {
    if (!/\/[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/.test(name)) throw invalid(`malformed id in ${name}`);
    if (this.stored.has(name)) throw new Refusal(409, "ALREADY_EXISTS", `Resource '${name}' already exists`);
    checkLabels(body);
    const resource = {
      ...body,
      name,
      uid: randomUUID(),
      createTime: now(),
      updateTime: now(),
      state: "CREATING",
      reconciling: true,
    };
    return this.#operate(
      resource,
      verb,
      () => this.stored.set(name, resource),
      () => Object.assign(resource, { state: "READY", reconciling: false }),
    );
  }

  #change(resource: JsonObject, verb: string, edit: (resource: JsonObject) => void): JsonObject {
    if (resource.state === "CREATING") throw unready(`${String(resource.name)} is being created`);
    return this.#operate(
      resource,
      verb,
      () => (resource.reconciling = true),
      () => edit(Object.assign(resource, { reconciling: false, updateTime: now() })),
    );
  }

  #createCluster(name: string, body: JsonObject, verb: string): JsonObject {
    if (!block(body.networkConfig).network) throw invalid("a network is required");
    return this.#create(name, body, verb);
  }

  #restore(name: string, body: JsonObject): JsonObject {
    const { backupName } = block(body.backupSource ?? body.backup_source);
    const source = this.#find(
      String(backupName ?? block(body.continuousBackupSource ?? body.continuous_backup_source).cluster),
    );
    const { databaseVersion } = this.#shown(source);
    const origin = backupName ? { backupSource: { backupName } } : {};
    return this.#createCluster(
      name,
      { ...block(body.cluster), ...origin, databaseVersion, clusterType: "PRIMARY" },
      "restore",
    );
  }

  #createInstance(name: string, body: JsonObject, verb: string): JsonObject {
    const cluster = this.#find(clusterIn(name));
    if (cluster.state !== "READY") throw unready(`invalid cluster state ${String(cluster.state)}`);
    if ((body.instanceType === "SECONDARY") !== (verb === "createsecondary"))
      throw invalid("a SECONDARY instance is made by createsecondary");
    const leader = this.#leaderOf(clusterIn(name));
    if (body.instanceType === "READ_POOL") this.#requireLeader(clusterIn(name));
    else if (body.instanceType !== cluster.clusterType || (leader && leader.name !== name))
      throw unready(`the cluster cannot take a ${String(body.instanceType)} instance`);
    checkMachine(body);
    const inherited = leader ?? this.#leaderOf(String(block(cluster.secondaryConfig).primaryClusterName));
    this.#addresses += 1;
    const ipAddress = `10.200.${this.#addresses >> 8}.${this.#addresses % 256}`;
    return this.#create(name, { databaseFlags: inherited?.databaseFlags, ...body, ipAddress }, verb);
  }

  #createBackup(name: string, body: JsonObject): JsonObject {
    const clusterName = String(body.clusterName);
    this.#requireLeader(clusterName);
    const { uid: clusterUid, databaseVersion } = this.#shown(this.#find(clusterName));
    return this.#create(
      name,
      { ...body, clusterName: numbered(clusterName), clusterUid, databaseVersion, sizeBytes: "44040192" },
      "create",
    );
  }

  /** There is no operation, and a user that exists is overwritten. */
  #writeUser(user: JsonObject): JsonObject {
    this.#requireQuiet(user);
    this.#requireLeader(clusterIn(String(user.name)));
    this.stored.set(String(user.name), user);
    return shownUser(user);
  }

  /** A block that the mask names is replaced whole. */
  #update(resource: JsonObject, mask: string[], body: JsonObject): JsonObject {
    const edit = (target: JsonObject) => {
      for (const field of mask) {
        if (body[field] == null) delete target[field];
        else target[field] = body[field];
      }
      return target;
    };
    if (collectionOf(String(resource.name)) === "users") return this.#writeUser(edit({ ...resource }));
    const fixed = mask.find((field) => /^(clusterType|secondaryConfig|instanceType|encryptionConfig|)$/.test(field));
    if (fixed !== undefined) throw invalid(`the field "${fixed}" cannot be updated`);
    for (const check of [checkLabels, checkMachine]) check(edit({ ...resource }));
    return this.#change(resource, "update", edit);
  }

  #promote(cluster: JsonObject, verb: string): JsonObject {
    if (cluster.clusterType !== "SECONDARY") throw unready("only a secondary cluster can be promoted");
    const former = this.#find(String(block(cluster.secondaryConfig).primaryClusterName));
    const cast = (each: JsonObject, role: string, secondaryConfig?: JsonObject) => {
      Object.assign(each, { clusterType: role, secondaryConfig });
      Object.assign(this.#leaderOf(String(each.name)) ?? {}, { instanceType: role });
    };
    return this.#change(cluster, verb, () => {
      cast(cluster, "PRIMARY");
      if (verb === "switchover") cast(former, "SECONDARY", { primaryClusterName: cluster.name });
    });
  }

  #delete(resource: JsonObject, force: boolean): JsonObject {
    const name = String(resource.name);
    const remove = () => {
      for (const each of this.stored.keys()) if (each === name || each.startsWith(`${name}/`)) this.stored.delete(each);
    };
    if (collectionOf(name) === "users") return (remove(), {});
    if (collectionOf(name) === "backups" && this.switches.chained) throw unready("other backups depend on this one");
    if (resource.instanceType === "SECONDARY") throw unready("a secondary instance cannot be deleted");
    if (resource.instanceType === "PRIMARY" && this.#within(`${clusterIn(name)}/instances`).length > 1)
      throw unready("the cluster has read pools");
    if (!force && this.#within(`${name}/instances`).length > 0) throw unready("the cluster has instances");
    return this.#operate(resource, "delete", () => (resource.state = "DELETING"), remove);
  }
}

function checkLabels({ labels }: JsonObject): void {
  const bad = Object.entries(block(labels)).find((pair) => /[A-Z./]/.test(pair.join("")));
  if (bad) throw invalid(`the label ${bad[0]} is not valid`);
}

function checkMachine({ machineConfig }: JsonObject): void {
  const { cpuCount, machineType } = block(machineConfig);
  if (cpuCount && machineType && !String(machineType).split("-").includes(String(cpuCount)))
    throw invalid("cpuCount does not match machineType");
}
