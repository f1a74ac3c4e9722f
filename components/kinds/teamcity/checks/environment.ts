/** Variables and startup properties. Their values may be secret, so findings give only their names. */
import { type Finding, refusal, warning } from "../../../core/findings.ts";
import { databaseVariablesOf, generatedVariablesOf } from "../render/environment.ts";
import { NODE_ID_PROPERTY, RESPONSIBILITIES_PROPERTY, SERVER_OPTS } from "../render/names.ts";
import { isMultiNode, isZeroDowntime } from "../render/settings.ts";
import { refersTo } from "../render/variables.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { locatedNodes } from "./fields.ts";

export function* checkVariables(manifest: TeamCityManifest): Generator<Finding> {
  const fromDatabase = databaseVariablesOf(manifest).map(({ name }) => name);
  for (const [node, at] of locatedNodes(manifest)) {
    const generated = generatedVariablesOf(manifest, node).map(({ name }) => name);
    // No index, because the variables may have been written as a map.
    const field = [...at, "spec", "env"];
    for (const variable of node.spec.env) {
      const { name } = variable;
      if (!name) yield refusal(field, "A variable has an empty name.", "Name it, or remove it.");
      if (fromDatabase.includes(name)) {
        yield warning(field, `${name} has no effect, because spec.databaseSecret sets it.`, "Remove it.");
      }
      if (!generated.includes(name) || refersTo(variable, name)) continue;
      const extend = `start its value with $(${name})`;
      if (name === SERVER_OPTS) {
        const message = `${name} hides the generated one, and with it the node id, root URL, responsibilities and startup properties.`;
        yield warning(field, message, `Move its options to spec.startupPropertiesConfig, or ${extend}.`);
      } else {
        yield warning(field, `${name} hides the generated one.`, `Remove it, or ${extend}.`);
      }
    }
  }
}

export function* checkStartupProperties(manifest: TeamCityManifest): Generator<Finding> {
  const runsSeveral = isMultiNode(manifest) || isZeroDowntime(manifest);
  for (const [key, value] of Object.entries(manifest.spec.startupPropertiesConfig)) {
    const field = ["spec", "startupPropertiesConfig", key];
    if (!/^[^\s=]+$/.test(key)) {
      yield refusal(field, "This is not a property's name.", 'Use a name without spaces or "=".');
    }
    if (/\s/.test(value)) {
      const message = "The value holds whitespace, at which the server's start script splits its options.";
      yield warning(field, message, "Put the property in config/internal.properties, in the data directory.");
    }
    const isShared = key === RESPONSIBILITIES_PROPERTY || (key === NODE_ID_PROPERTY && !value.includes("$("));
    if (runsSeveral && isShared) {
      const fix = "Remove it: each node's name and responsibilities set this.";
      yield refusal(field, "Every node would get this value in place of its own.", fix);
    }
  }
}
