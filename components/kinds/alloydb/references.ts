/** Turns references into Google's names, from the manifests of the input alone. */
import { type FieldPath, type Finding, refusal } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import { CLUSTER_NAME, CONNECTOR, PROJECT_ID } from "./names.ts";
import type { Reference } from "./schema/fields.ts";
import type { ClusterManifest } from "./schema/index.ts";

/** The fields that name something, in the kinds of Config Connector that can be referred to. */
interface Named extends Manifest {
  spec?: { resourceID?: string; location?: string; projectRef?: Reference; keyRingRef?: Reference };
}

const FORMS = {
  Project: { pattern: PROJECT_ID, example: "my-project, which is the id and not the number" },
  AlloyDBCluster: { pattern: CLUSTER_NAME, example: "projects/P/locations/L/clusters/C, with the project's id" },
  AlloyDBBackup: {
    pattern: /^projects\/[\w.:-]+\/locations\/[\w-]+\/backups\/[\w-]+$/,
    example: "projects/P/locations/L/backups/B",
  },
  ComputeNetwork: {
    pattern: /^projects\/[\w.:-]+\/global\/networks\/[\w-]+$/,
    example: "projects/P/global/networks/N",
  },
  KMSKeyRing: {
    pattern: /^projects\/[\w.:-]+\/locations\/[\w-]+\/keyRings\/[\w-]+$/,
    example: "projects/P/locations/L/keyRings/R",
  },
  KMSCryptoKey: {
    pattern: /^projects\/[\w.:-]+\/locations\/[\w-]+\/keyRings\/[\w-]+\/cryptoKeys\/[\w-]+$/,
    example: "projects/P/locations/L/keyRings/R/cryptoKeys/K",
  },
};
type Target = keyof typeof FORMS;

export const idOf = ({ metadata, spec }: Named): string => spec?.resourceID ?? metadata.name;

export class Resolver {
  /** What could not be resolved. Such a reference gives a name that no resource has. */
  readonly findings: Finding[] = [];
  /** The manifests that were named. */
  readonly used: Manifest[] = [];
  readonly #from: Manifest;
  readonly #all: readonly Manifest[];

  constructor(from: Manifest, all: readonly Manifest[]) {
    this.#from = from;
    this.#all = all;
  }

  find(
    kind: string,
    { name, namespace = this.#from.metadata.namespace ?? "default" }: Reference,
    field: FieldPath,
  ): Named | undefined {
    const found = this.#all.find(
      (each) =>
        each.kind === kind &&
        each.apiVersion.includes(CONNECTOR) &&
        each.metadata.name === name &&
        (each.metadata.namespace ?? "default") === namespace,
    );
    if (found) this.used.push(found);
    else
      this.findings.push(
        refusal(
          field,
          `There is no ${kind} ${namespace}/${name} among the manifests.`,
          "Add it, or refer to it with `external`.",
        ),
      );
    return found;
  }

  /** `project` is for a network or a key ring that says none. */
  nameOf(kind: Target, reference: Reference, field: FieldPath, project = ""): string {
    const target = reference.external ? undefined : this.find(kind, reference, field);
    if (!reference.external && !target) return "<unknown>";
    const name = target ? this.#nameOfManifest(kind, target, project) : tidy(kind, reference.external!, project);
    const { pattern, example } = FORMS[kind];
    // A cluster's own manifest reports what is wrong with its name.
    if (!pattern.test(name) && !(target && kind === "AlloyDBCluster")) {
      this.findings.push(refusal(field, `${JSON.stringify(name)} does not name a ${kind}.`, `Write it as ${example}.`));
    }
    return name;
  }

  #nameOfManifest(kind: Target, target: Named, fallback: string): string {
    const { projectRef, keyRingRef = {}, location } = target.spec ?? {};
    const namespace = this.#all.find(
      (each) => each.kind === "Namespace" && each.metadata.name === target.metadata.namespace,
    );
    const annotated = [target, namespace]
      .map((each) => each?.metadata.annotations?.[`${CONNECTOR}project-id`])
      .find(Boolean);
    const inner = new Resolver(target, this.#all);
    const project = projectRef ? inner.nameOf("Project", projectRef, []) : (annotated ?? fallback);
    const [parent, id] = [`projects/${project}/locations/${location}`, idOf(target)];
    switch (kind) {
      case "Project":
        return id;
      case "ComputeNetwork":
        return `projects/${project}/global/networks/${id}`;
      case "KMSCryptoKey":
        return `${inner.nameOf("KMSKeyRing", keyRingRef, [], project)}/cryptoKeys/${id}`;
      default:
        return `${parent}/${{ KMSKeyRing: "keyRings", AlloyDBBackup: "backups", AlloyDBCluster: "clusters" }[kind]}/${id}`;
    }
  }

  cluster(reference: Reference, field: FieldPath): ClusterManifest | undefined {
    return this.find("AlloyDBCluster", reference, field) as ClusterManifest | undefined;
  }
}

/** The other spellings that Config Connector takes. */
function tidy(kind: Target, external: string, project: string): string {
  if (kind === "Project") return external.replace(/^projects\//, "");
  if (kind === "ComputeNetwork" && !external.includes("/")) return `projects/${project}/global/networks/${external}`;
  return external.replace(/^(https:)?\/\/[\w.]+\/(compute\/)?(v1\w*\/|beta\/)?/, "");
}
