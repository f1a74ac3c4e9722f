import type { V1Service } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import { pruned } from "../../../kubernetes/schema/prune.ts";
import type { TeamCityManifest, TeamCityNode } from "../schema/index.ts";
import { childMetadata } from "./metadata.ts";
import { identityLabelsOf, NODE_LABEL, podNameOf } from "./names.ts";
import { isMultiNode, nodesOf } from "./settings.ts";

type Entry = TeamCityManifest["spec"]["serviceList"][number];

/** Nodes reach each other at their root URL, `http://<pod>.<namespace>`, which takes a Service of the pod's name. */
function rootUrlEntry({ metadata, spec }: TeamCityManifest, { name }: TeamCityNode): Entry {
  return {
    name: podNameOf(name),
    spec: {
      selector: { ...identityLabelsOf(metadata.name), [NODE_LABEL]: name },
      ports: [{ name: "http", port: 80, targetPort: spec.TeamCityServerPort.containerPort, protocol: "TCP" }],
      // Nodes talk to each other while they start.
      publishNotReadyAddresses: true,
    },
  };
}

function renderService(manifest: TeamCityManifest, entry: Entry): Rendered<V1Service> {
  // Unlike other selectors this one is a plain map, in which an empty value counts.
  const { selector = {}, ...rest } = entry.spec;
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: pruned(childMetadata(manifest, entry)),
    spec: { ...pruned(rest), ...(Object.keys(selector).length > 0 && { selector: { ...selector } }) },
  };
}

export function renderServices(manifest: TeamCityManifest): Rendered<V1Service>[] {
  const { serviceList } = manifest.spec;
  const forRootUrls = (isMultiNode(manifest) ? nodesOf(manifest) : [])
    .map((node) => rootUrlEntry(manifest, node))
    .filter(({ name }) => !serviceList.some((own) => own.name === name));
  return [...serviceList, ...forRootUrls].map((entry) => renderService(manifest, entry));
}
