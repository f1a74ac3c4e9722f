/** Keeps the service's record of a pause and the stack's own tag alike. The later request wins. */
import type { Pause } from "../../components/runtime/pause.ts";
import { openProject } from "../pulumi/project.ts";
import { noStack, StackAccess } from "../pulumi/stack.ts";

const accessTo = async (root: string, environment: string) => StackAccess.open(await openProject(root), environment);

/** A stack that does not exist yet gets it when the two are next compared. */
export async function sharePause(root: string, environment: string, pause: Pause): Promise<void> {
  await (await accessTo(root, environment)).setPause(pause).catch(noStack);
}

/** Gives the stack's request, if that is the later one. */
export async function comparePauses(
  root: string,
  environment: string,
  own: () => Pause | undefined,
): Promise<Pause | undefined> {
  const access = await accessTo(root, environment);
  const [shared, ours] = [await access.pause(), own()];
  if (shared && shared.at > (ours?.at ?? "")) return shared;
  if (ours && ours.paused !== !!shared?.paused) await access.setPause(ours).catch(noStack);
  return undefined;
}
