/** An environment as its program will see it, outside that program. */
import { hasSecretVariables } from "../../components/environment/inputs.ts";
import { type Definition, loadEnvironment, withSecretVariables } from "../../components/environment/load.ts";
import { openProject } from "../pulumi/project.ts";
import { noStack, StackAccess } from "../pulumi/stack.ts";

/** By environment. Decrypting starts Pulumi, so it is done once for each version of the settings. */
const decrypted = new Map<string, { digest: string; config?: Record<string, string> }>();

/** Until its stack exists, secret variables keep their stand-ins. */
export async function openEnvironment(root: string, name: string): Promise<Definition> {
  const written = await loadEnvironment(root, name);
  if (!hasSecretVariables(written.settings)) return written;
  const { digest } = written.settings;
  if (decrypted.get(name)?.digest !== digest || !decrypted.get(name)?.config) {
    const access = await StackAccess.open(await openProject(root), name);
    decrypted.set(name, { digest, config: await access.config().catch(noStack) });
  }
  const { config } = decrypted.get(name)!;
  return config ? withSecretVariables(written, config) : written;
}
