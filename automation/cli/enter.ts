import { readSettings, settingsFileOf } from "../../components/environment/settings.ts";
import { HoldfastError } from "../../components/kubernetes/findings.ts";
import { loadKubeconfig } from "../../components/kubernetes/kubeconfig.ts";
import { openProject, type Project, requireEnvironment } from "../project.ts";

const SANDBOX_CONTEXT = "sandbox";

/** Opens the project. An environment that lives wholly in the sandbox gets its variables, as `sandbox exec` would give. */
export async function enterEnvironment(root: string, name: string): Promise<Project> {
  const project = await openProject(root);
  requireEnvironment(project, name);
  const { settings } = await readSettings(settingsFileOf(root, name));
  const clusters = Object.values(settings?.clusters ?? {});
  const sandboxed =
    clusters.length > 0 && clusters.every(({ context, kubeconfig }) => context === SANDBOX_CONTEXT && !kubeconfig);
  if (!sandboxed || hasContext(SANDBOX_CONTEXT)) return project;

  const sandbox = await import("../../sandbox/index.ts");
  if (!(await sandbox.isRunning())) {
    throw new HoldfastError(`${name} runs in the sandbox, which is down. Start it with \`holdfast sandbox up\`.`);
  }
  Object.assign(process.env, await sandbox.environment());
  return project;
}

function hasContext(context: string): boolean {
  try {
    return !!loadKubeconfig({ context });
  } catch {
    return false;
  }
}
