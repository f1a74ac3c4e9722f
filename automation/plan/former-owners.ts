/** After an adoption, has the environment that an object came from let go of it. `pulumi destroy` would not look first. */
import { HoldfastError } from "../../components/core/findings.ts";
import { keyOfId } from "../../components/core/names.ts";
import { ownerFor } from "../../components/core/owner.ts";
import { type Definition, loadSettings } from "../../components/environment/load.ts";
import { manifestOf } from "../../components/runtime/urns.ts";
import { Engine, type EngineOptions } from "../pulumi/engine.ts";
import type { Project } from "../pulumi/project.ts";
import { letGo } from "./let-go.ts";

/** `owners` are the ownership annotations that the adopted objects had. */
export async function releaseFormerOwners(
  { root, name: project, environments }: Project,
  adopter: Definition,
  owners: string[],
  options: EngineOptions,
): Promise<void> {
  for (const name of environments.filter((each) => each !== adopter.name)) {
    const wasOwner = (id: string) => owners.includes(ownerFor(project, name, keyOfId(id)));
    if (!owners.some((owner) => owner.startsWith(ownerFor(project, name, "")))) continue;
    try {
      await using engine = await Engine.open(root, name, options, { create: false });
      const state = await engine.state();
      const given = [...state.resources.values()].filter(({ urn }) => wasOwner(manifestOf(urn) ?? ""));
      await letGo(engine, { root, name, settings: await loadSettings(root, name), entries: [] }, state, given);
    } catch (error) {
      if (!(error instanceof HoldfastError)) throw error;
      options.progress.note(
        `The state of ${name} still has what was adopted from it (${error.message}) Run \`holdfast up ${name}\` before any \`pulumi destroy\` of it.`,
      );
    }
  }
}
