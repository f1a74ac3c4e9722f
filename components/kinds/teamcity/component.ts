import type { V1StatefulSet } from "@kubernetes/client-node";
import type * as pulumi from "@pulumi/pulumi";
import type { ArgsWithSpec } from "../../runtime/arguments.ts";
import { ManifestComponent } from "../../runtime/component.ts";
import type { Made } from "../../runtime/made.ts";
import { teamCityKind } from "./index.ts";
import { serverNamesOf, setRef } from "./names.ts";
import { listenerIn } from "./render/inspect.ts";
import type { TeamCityManifest, TeamCitySpecInput } from "./schema/index.ts";

export type TeamCityArgs = ArgsWithSpec<TeamCitySpecInput>;

/** A TeamCity server, from the same `metadata` and `spec` as the operator's resource. */
export class TeamCity extends ManifestComponent<TeamCityManifest> {
  /** @internal */
  static readonly kind = teamCityKind;

  /** The claim that holds the data directory. */
  readonly dataClaimName: pulumi.Output<string> = this.output(
    "dataClaimName",
    ({ manifest }) => manifest.spec.dataDirVolumeClaim.name,
  );
  /** Its address in the cluster, through the first Service of `serviceList`. Undefined without one. */
  readonly address: pulumi.Output<string | undefined> = this.output("address", addressOf);

  constructor(name: string, args: TeamCityArgs, opts?: pulumi.ComponentResourceOptions) {
    super(teamCityKind, name, args, opts);
  }
}

async function addressOf({ manifest, object }: Made<TeamCityManifest>): Promise<string | undefined> {
  const [names, [service]] = [serverNamesOf(manifest), manifest.spec.serviceList];
  const port = service?.spec.ports?.[0]?.port;
  if (!service || !port) return undefined;
  const main = (await object(setRef(names, names.main))) as V1StatefulSet | undefined;
  const { tls, prefix } = listenerIn(main?.spec?.template.spec);
  return `${tls ? "https" : "http"}://${service.name}.${names.namespace}.svc:${port}${prefix}`;
}
