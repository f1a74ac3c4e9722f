/** `init`. */
import { existsSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { HoldfastError } from "../../components/core/findings.ts";
import { loadKubeconfig } from "../../components/kubernetes/client/kubeconfig.ts";
import { requireNoProject, writeProject } from "../commands/init.ts";
import { ask } from "./confirm.ts";
import { hasContext, SANDBOX_CONTEXT } from "./enter.ts";
import type { Flags } from "./flags.ts";
import { EXIT, plain, printJson } from "./output.ts";

export async function init(
  dir: string | undefined,
  { root, json, context: given }: Flags & { context?: string },
): Promise<number> {
  const folder = resolve(root, dir ?? ".");
  await requireNoProject(folder);
  const context = given ?? (await chooseContext(!json));
  if (!context.trim())
    throw new HoldfastError("--context is empty. Name one that `kubectl config get-contexts` lists.");
  const { written, kept } = await writeProject(folder, context);
  if (json) return (printJson({ result: "done", context, written, kept }), EXIT.done);

  const next = [
    relative(".", folder) && `cd ${JSON.stringify(relative(".", folder))}`,
    !existsSync(join(folder, "node_modules/holdfast")) && "npm install <holdfast's tarball or git URL>",
    context === SANDBOX_CONTEXT && !hasContext(context) ? "npx holdfast sandbox up" : "npx holdfast doctor",
    "npx holdfast up dev",
  ].filter(Boolean);
  const lines = [
    ...written.map((path) => `wrote ${path}`),
    ...kept.map(
      (path) =>
        `kept  ${path}${path === ".gitignore" ? " (add .holdfast/ to it: the service keeps its tokens there)" : ""}`,
    ),
    `\nThe environment dev has three RabbitMQ brokers on the context ${context}. Next:`,
    ...next.map((command) => `  ${command}`),
  ];
  console.log(plain(lines.join("\n")));
  return EXIT.done;
}

/** The current context is never the default, since it may be production's. */
async function chooseContext(mayAsk: boolean): Promise<string> {
  // With no kubeconfig at all, the library makes up a context.
  const own = loadKubeconfig({})
    .getContexts()
    .map(({ name }) => name)
    .filter((name) => name !== "loaded-context");
  const choices = [...new Set([...own, SANDBOX_CONTEXT])];
  if (choices.length === 1) return SANDBOX_CONTEXT;
  const list = choices.map((name, index) => `  ${index + 1}. ${name}`).join("\n");
  const answer = mayAsk ? await ask(plain(`Which cluster should dev run on?\n${list}\nIts number or name: `)) : "";
  const chosen = choices.find((name) => name === answer) ?? choices[Number(answer) - 1];
  if (!chosen) throw new HoldfastError(`Nothing was written. Choose a cluster with --context: ${choices.join(", ")}.`);
  return chosen;
}
