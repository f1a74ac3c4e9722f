import { type FieldPath, type Finding, refusal, warning } from "../../../core/findings.ts";
import { compareQuantities, quantityValue } from "../../../kubernetes/schema/quantity.ts";
import { heapOf } from "../render/heap.ts";
import type { TeamCityManifest, TeamCityNode } from "../schema/index.ts";
import { locatedNodes } from "./fields.ts";

/** Classes, threads and Git processes all live outside the heap. */
const MAX_SHARE_OF_LIMIT = 0.8;

function* checkHeap(percentage: number, { spec }: TeamCityNode, at: FieldPath): Generator<Finding> {
  const [request = "0", limit] = [spec.requests.memory, spec.limits?.memory];
  if (compareQuantities(request, 0) === 0) {
    const message = "The node requests no memory, and its heap is sized from that.";
    yield refusal([...at, "requests", "memory"], message, "Give an amount, such as 4Gi.");
    return;
  }
  if (spec.env.some(({ name }) => name === "TEAMCITY_SERVER_MEM_OPTS")) return;
  const { text, bytes } = heapOf(percentage, request);
  const share = bytes / Number(quantityValue(limit ?? request));
  const heap = `The heap, -Xmx${text}, is ${Math.round(share * 100)}% of`;
  const fix = "Lower spec.xmxPercentage; JetBrains advises about 60 at most.";
  if (limit !== undefined && share > MAX_SHARE_OF_LIMIT) {
    yield warning(
      [...at, "limits", "memory"],
      `${heap} the limit, ${limit}: the server may be killed for memory.`,
      fix,
    );
  } else if (limit === undefined && share > 1) {
    const message = `${heap} the request, ${request}, because the JVM reads its suffix as a power of 1024.`;
    yield warning([...at, "requests", "memory"], message, fix);
  }
}

export function* checkResources(manifest: TeamCityManifest): Generator<Finding> {
  for (const [node, at] of locatedNodes(manifest)) {
    const { requests, limits = {} } = node.spec;
    const tooLow = Object.entries(limits).filter(([name, limit]) => compareQuantities(requests[name] ?? 0, limit) > 0);
    for (const [name, limit] of tooLow) {
      const message = `The request, ${requests[name]}, is above the limit, ${limit}.`;
      yield refusal([...at, "spec", "requests", name], message, "Lower it, or raise the limit.");
    }
    if (tooLow.length === 0) yield* checkHeap(manifest.spec.xmxPercentage, node, [...at, "spec"]);
  }
}
