import { HoldfastError } from "../../components/core/findings.ts";
import { readSettings, settingsFileOf } from "../../components/environment/settings.ts";
import { loadKubeconfig } from "../../components/kubernetes/client/kubeconfig.ts";
import { openProject, type Project, requireEnvironment } from "../pulumi/project.ts";

export const SANDBOX_CONTEXT = "sandbox";

export function enterEnvironment(root: string, name: string): Promise<Project> {
  return enterEnvironments(root, [name]);
}

/**
 * Opens the project. If the environments, or all when none is named, live wholly in the sandbox, the process gets its
 * variables, as `sandbox exec` would give them.
 */
export async function enterEnvironments(root: string, chosen: string[]): Promise<Project> {
  const project = await openProject(root);
  for (const name of chosen) requireEnvironment(project, name);
  const names = chosen.length > 0 ? chosen : project.environments;
  const all = await Promise.all(names.map((name) => readSettings(settingsFileOf(root, name))));
  const clusters = all.flatMap(({ settings }) => Object.values(settings?.clusters ?? {}));
  const sandboxed =
    clusters.length > 0 && clusters.every(({ context, kubeconfig }) => context === SANDBOX_CONTEXT && !kubeconfig);
  if (!sandboxed || hasContext(SANDBOX_CONTEXT)) return project;

  const sandbox = await import("../../sandbox/index.ts");
  if (!(await sandbox.isRunning())) {
    throw new HoldfastError(`${names[0]} runs in the sandbox, which is down. Start it with \`holdfast sandbox up\`.`);
  }
  Object.assign(process.env, await sandbox.environment());
  return project;
}

export function hasContext(context: string): boolean {
  try {
    return !!loadKubeconfig({ context });
  } catch {
    return false;
  }
}
