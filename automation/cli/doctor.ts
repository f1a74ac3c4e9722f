/** `doctor`. */
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { HoldfastError } from "../../components/core/findings.ts";
import { loadEnvironment } from "../../components/environment/load.ts";
import { type Check, failed, ok } from "../commands/doctor/check.ts";
import { checkClusters } from "../commands/doctor/clusters.ts";
import { checkPulumi, checkStack } from "../commands/doctor/pulumi.ts";
import { count } from "../plan/words.ts";
import { openProject, type Project, requireEnvironment } from "../pulumi/project.ts";
import { enterEnvironments } from "./enter.ts";
import type { Flags } from "./flags.ts";
import { EXIT, indent, paint, plain, printJson } from "./output.ts";

const SIGNS = { ok: () => paint("green", "✓"), warning: () => paint("yellow", "!"), failed: () => paint("red", "✗") };

export async function doctor(chosen: string[], { root, json }: Flags): Promise<number> {
  const project = await openProject(root);
  for (const name of chosen) requireEnvironment(project, name);
  const checks: Check[] = [];
  function report(...found: Check[]): boolean {
    checks.push(...found);
    for (const { subject, result, message, fix } of json ? [] : found) {
      const [first, ...rest] = plain([message, fix ?? []].flat().join("\n")).split("\n");
      console.log(
        [`${SIGNS[result]()} ${paint("bold", plain(subject))}  ${first}`, ...rest.map((line) => indent(line, 4))].join(
          "\n",
        ),
      );
    }
    return found.every(({ result }) => result !== "failed");
  }
  const reportAs = (subject: string) => (error: unknown) => {
    if (!(error instanceof HoldfastError)) throw error;
    report(failed(subject, error.message));
  };

  if (await enterEnvironments(root, chosen).catch(reportAs("Sandbox"))) {
    report(checkPackages(project));
    const hasPulumi = report(...(await checkPulumi(project)));
    for (const name of chosen.length > 0 ? chosen : project.environments) {
      if (hasPulumi) report(...(await checkStack(project, name)));
      const definition = await loadEnvironment(root, name).catch(reportAs(`${name}: manifests`));
      if (definition)
        report(
          ok(`${name}: manifests`, `${definition.entries.length} valid.`),
          ...(await checkClusters(project, definition)),
        );
    }
  }
  const failures = checks.filter(({ result }) => result === "failed").length;
  if (json) printJson({ result: failures > 0 ? "failed" : "done", checks });
  else console.log(paint("bold", failures > 0 ? `\n${count(failures, "thing")} to fix.` : "\nReady."));
  return failures > 0 ? EXIT.failed : EXIT.done;
}

function checkPackages({ root }: Project): Check {
  const { resolve: find } = createRequire(join(resolve(root), "stacks", "index.js"));
  const isMissing = (name: string) => {
    try {
      return !existsSync(find(name));
    } catch {
      return true;
    }
  };
  const missing = ["holdfast", "@pulumi/pulumi"].filter(isMissing);
  return missing.length > 0
    ? failed("Packages", `The program cannot import ${missing.join(" or ")}.`, "Run `npm install` in the project.")
    : ok("Packages", `They are installed, and run on Node ${process.versions.node}.`);
}
