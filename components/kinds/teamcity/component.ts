import type * as pulumi from "@pulumi/pulumi";
import { type ManifestArgs, ManifestComponent } from "../../runtime/component.ts";
import { teamCityKind } from "./index.ts";
import type { TeamCityManifest, TeamCitySpecInput } from "./schema/index.ts";

export type TeamCityArgs = Required<Pick<ManifestArgs<TeamCitySpecInput>, "spec">> & ManifestArgs<TeamCitySpecInput>;

/** A TeamCity server, from the same `metadata` and `spec` as the operator's resource. */
export class TeamCity extends ManifestComponent<TeamCityManifest> {
  /** The claim that holds the data directory. Known once the nodes have started. */
  readonly dataClaimName: pulumi.Output<string>;

  constructor(name: string, args: TeamCityArgs, opts?: pulumi.ComponentResourceOptions) {
    super(teamCityKind, name, args, opts);
    this.dataClaimName = this.derive(({ spec }) => spec.dataDirVolumeClaim.name);
  }
}
