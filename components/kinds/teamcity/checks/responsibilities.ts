import { type Finding, refusal, warning } from "../../../core/findings.ts";
import { nodesOf } from "../render/settings.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { RESPONSIBILITIES } from "../schema/node.ts";
import { located } from "./fields.ts";

const MAIN_FIELD = ["spec", "mainNode", "spec", "responsibilities"];
const NEEDED_BY_MAIN = ["MAIN_NODE", "CAN_PROCESS_USER_DATA_MODIFICATION_REQUESTS"] as const;

export function* checkResponsibilities(manifest: TeamCityManifest): Generator<Finding> {
  const { mainNode, secondaryNodes } = manifest.spec;
  const listed = nodesOf(manifest).flatMap(({ spec }) => spec.responsibilities);
  if (listed.length === 0) return;

  const lacking = NEEDED_BY_MAIN.filter((each) => !mainNode.spec.responsibilities.includes(each));
  if (lacking.length > 0) {
    const fix = "Add what it lacks, or list no responsibilities on any node.";
    yield refusal(MAIN_FIELD, `The main node lacks ${lacking.join(" and ")}.`, fix);
  }
  for (const [{ name, spec }, at] of located(secondaryNodes, ["spec", "secondaryNodes"])) {
    if (!spec.responsibilities.includes("MAIN_NODE")) continue;
    const message = `"${name}" is a secondary node, and cannot have MAIN_NODE.`;
    yield refusal([...at, "spec", "responsibilities"], message, "Remove that value.");
  }
  const uncovered = RESPONSIBILITIES.filter((each) => !listed.includes(each));
  if (uncovered.length > 0 && lacking.length === 0) {
    yield warning(MAIN_FIELD, `No node has ${uncovered.join(", ")}, so that work is not done.`, "Give each to a node.");
  }
}
