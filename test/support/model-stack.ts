/**
 * A stack and an engine in memory, for the planner's property. The engine does what Pulumi's does: it writes in order,
 * stops at a failure, deletes last, and keeps whatever an excluded resource depends on.
 */
import type { Run } from "../../automation/plan/apply.ts";
import type { Preview } from "../../automation/plan/plan.ts";
import type { Failure, ResourceOp } from "../../automation/pulumi/events.ts";
import type { Effect } from "../../components/core/impact.ts";
import type { Entry } from "../../components/manifests/order.ts";
import type { StoredResource } from "../../components/runtime/state.ts";

/** A `Queue` stands for any kind with a teardown, which an edit of `address` points at something else. */
export interface ModelManifest {
  /** The same through every rename. */
  identity: number;
  kind: "ConfigMap" | "Deployment" | "Queue";
  name: string;
  address: number;
  version: number;
  /** Identities. */
  needs: number[];
  trouble?: "refused" | "paused" | "fails";
}

export interface ModelResource extends StoredResource {
  manifest: string;
  identity: number;
  version: number;
  holdsData: boolean;
}

const TYPES = {
  ConfigMap: "kubernetes:core/v1:ConfigMap",
  Deployment: "kubernetes:apps/v1:Deployment",
  Queue: "command:local:Command",
};

export const idOf = ({ kind, name }: ModelManifest) => `local/${kind}/shop/${name}`;

export function urnOf(manifest: ModelManifest): string {
  const part = manifest.kind === "Queue" ? `#teardown/remove/${manifest.address}` : "";
  return `urn:pulumi:dev::p::holdfast:index:Environment$${TYPES[manifest.kind]}::${idOf(manifest)}${part}`;
}

export class ModelStack {
  /** Each comes after those that it needs. */
  manifests: ModelManifest[] = [];
  readonly resources = new Map<string, ModelResource>();

  preview(): Preview {
    const wanted = new Set(this.manifests.map(urnOf));
    const still = new Set(this.manifests.flatMap((each) => (isLeftOut(each) ? idOf(each) : [])));
    const step = (urn: string, type: string, operation: ResourceOp["operation"]): ResourceOp => ({
      urn,
      type,
      operation,
      paths: [],
      refreshedPaths: [],
    });
    const writes = this.manifests.flatMap((each) => {
      const stored = this.resources.get(urnOf(each));
      if (isLeftOut(each) || stored?.version === each.version) return [];
      return step(urnOf(each), TYPES[each.kind], stored ? "update" : "create");
    });
    const doomed = [...this.resources.values()].filter(({ urn, manifest }) => !wanted.has(urn) && !still.has(manifest));
    const effectOf = ({ holdsData }: ModelResource): Effect => ({
      impact: holdsData ? "destructive" : "safe",
      summary: "delete it",
    });
    const refusal = { severity: "refusal" as const, field: [], message: "No.", fix: "" };
    const report = this.manifests.map((each) => {
      const findings = each.trouble === "refused" ? [refusal] : [];
      return [idOf(each), { paused: each.trouble === "paused", adopting: false, findings, succeeds: [], parts: {} }];
    });
    return {
      environment: "dev",
      entries: this.manifests.map((each) => this.#entryOf(each)),
      report: Object.fromEntries(report) as Preview["report"],
      ops: [...writes, ...doomed.map(({ urn, type }) => step(urn, type, "delete"))],
      state: { resources: new Map(this.resources), pendingCreates: new Set(), interrupted: false },
      effects: new Map(doomed.map((each) => [each.urn, effectOf(each)])),
      warnings: [],
      adopt: false,
      losses: new Map(),
      spared: new Map(),
      ailing: new Map(),
      rejections: new Map(),
      away: new Map(),
    };
  }

  run({ excluded }: Run): Failure[] {
    const registered = this.manifests.filter((each) => !excluded.includes(idOf(each)));
    for (const each of registered) {
      const [urn, { identity, kind, version }] = [urnOf(each), each];
      if (each.trouble === "fails" && this.resources.get(urn)?.version !== version)
        return [{ id: idOf(each), message: "It failed." }];
      const dependencies = registered.filter((other) => each.needs.includes(other.identity)).map(urnOf);
      const holdsData = kind === "ConfigMap" || (kind === "Queue" && identity % 2 === 0);
      const stored = { urn, type: TYPES[kind], inputs: {}, retainOnDelete: false, dependencies };
      this.resources.set(urn, { ...stored, manifest: idOf(each), identity, version, holdsData });
    }

    const kept = new Set(
      [...this.resources.values()].flatMap((each) => (excluded.includes(each.manifest) ? each.urn : [])),
    );
    for (const urn of kept) for (const other of this.resources.get(urn)!.dependencies ?? []) kept.add(other);
    const wanted = new Set(registered.map(urnOf));
    for (const urn of this.resources.keys()) if (!wanted.has(urn) && !kept.has(urn)) this.resources.delete(urn);
    return [];
  }

  #entryOf(manifest: ModelManifest): Entry {
    const needs = this.manifests.filter(({ identity }) => manifest.needs.includes(identity)).map(idOf);
    const source = { file: "all.yaml", locate: () => ({ line: 1, column: 1 }) };
    const written = { apiVersion: "v1", kind: manifest.kind, metadata: { name: manifest.name } };
    const entry = { id: idOf(manifest), cluster: "local", needs, follows: [], earlier: [], rendered: [] };
    return { ...entry, source, manifest: written, kind: {} } as unknown as Entry;
  }
}

function isLeftOut({ trouble }: ModelManifest): boolean {
  return trouble === "refused" || trouble === "paused";
}
