/** `backup run`, `list` and `restore`, for the manifests of any kind that makes backups. */
import { connectionOf, loadEnvironment, surroundingsOf } from "../../components/environment/load.ts";
import type { Backup, Backups, RestoreOptions, Watcher } from "../../components/kubernetes/backups.ts";
import { connect } from "../../components/kubernetes/connection.ts";
import { HoldfastError } from "../../components/kubernetes/findings.ts";
import { labelOfId } from "../../components/runtime/urns.ts";
import type { Progress } from "../progress.ts";
import { confirm } from "./confirm.ts";
import { enterEnvironment } from "./enter.ts";
import type { Flags } from "./program.ts";
import { EXIT, indent, paint, plain, printJson } from "./output.ts";
import { createProgress } from "./progress.ts";

interface Found {
  label: string;
  /** Each way of naming it on the command line, shortest first. */
  names: string[];
  backups: Backups;
}

async function schedulesOf(root: string, environment: string): Promise<Found[]> {
  await enterEnvironment(root, environment);
  const definition = await loadEnvironment(root, environment);
  const found: Found[] = [];
  for (const { id, kind, manifest, cluster } of definition.entries) {
    const { backups } = await kind.load();
    if (!backups) continue;
    const { name, namespace } = manifest.metadata;
    const names = [name, `${namespace}/${name}`, `${cluster}/${namespace}/${name}`];
    const connected = await connect(connectionOf(definition, cluster));
    found.push({
      label: labelOfId(id),
      names,
      backups: backups(manifest, connected, surroundingsOf(definition, cluster)),
    });
  }
  if (found.length === 0) throw new HoldfastError(`The environment ${environment} has no backup schedule.`);
  return found;
}

function choose(all: Found[], name: string): Found {
  const [only, ...more] = all.filter(({ names }) => names.includes(name));
  if (only && more.length === 0) return only;
  const isUnique = (each: string) => all.filter(({ names }) => names.includes(each)).length === 1;
  const choices = (only ? [only, ...more] : all).map(({ names }) => names.find(isUnique)).join(", ");
  throw new HoldfastError(`${only ? "More than one" : "No"} schedule is named "${name}". Use one of: ${choices}.`);
}

function watch(progress: Progress, label: string, said: string[]): Watcher {
  return {
    waiting: (what) => progress.working(label, what),
    did(what) {
      said.push(what);
      progress.done(label, what);
    },
  };
}

export async function run(
  environment: string,
  flags: Flags & { drill?: boolean },
  [name = ""]: string[],
): Promise<number> {
  const { label, backups } = choose(await schedulesOf(flags.root, environment), name);
  const what = flags.drill ? "drill" : "backup";
  const steps: string[] = [];
  {
    using progress = createProgress();
    await backups.run(what, watch(progress, label, steps));
  }
  if (flags.json) printJson({ result: "done", steps });
  else console.log(paint("bold", `${label}: the ${what} succeeded.`));
  return EXIT.done;
}

export async function list(environment: string, { root, json }: Flags, [name]: string[]): Promise<number> {
  const all = await schedulesOf(root, environment);
  const chosen = name === undefined ? all : [choose(all, name)];
  const schedules = await Promise.all(
    chosen.map(async ({ label, backups }) => ({ label, backups: await backups.list() })),
  );
  if (json) printJson({ schedules });
  else
    console.log(
      schedules.map(({ label, backups }) => `${paint("bold", label)}\n${indent(tableOf(backups), 2)}`).join("\n\n"),
    );
  return EXIT.done;
}

function tableOf(backups: Backup[]): string {
  const width = Math.max(...backups.map(({ name }) => name.length));
  const rows = backups.map(({ name, created, phase, detail = "" }) => {
    const style = ({ Succeeded: "green", Failed: "red", Unfinished: "yellow" } as const)[phase];
    return [plain(name).padEnd(width), created, paint(style, phase.padEnd(10)), plain(detail)].join("  ").trimEnd();
  });
  return rows.join("\n") || "no backups yet";
}

export async function restore(
  environment: string,
  { root, json, yes, into, database }: Flags & RestoreOptions,
  [name = "", wanted]: string[],
): Promise<number> {
  const { label, backups } = choose(await schedulesOf(root, environment), name);
  const backup = (await backups.list()).find((each) => (wanted ? each.name === wanted : each.phase === "Succeeded"));
  if (backup?.phase !== "Succeeded") {
    const what = backup
      ? `${backup.name} is ${backup.phase}, and cannot be restored`
      : `${label} has no backup ${wanted ?? "that succeeded"}`;
    throw new HoldfastError(`${what}. See \`holdfast backup list ${environment} ${name}\`.`);
  }

  const planned = await backups.planRestore(backup, { into, database });
  const heading = `Restore ${backup.name}, taken at ${backup.created}${backup.detail ? ` (${backup.detail})` : ""}:`;
  if (!json) console.log(`${paint("bold", plain(heading))}\n${indent(plain(planned.plan.join("\n")), 2)}\n`);
  const report = { backup: backup.name, plan: planned.plan };
  if (!yes && (json || !(await confirm("Restore it?")))) {
    if (json) printJson({ result: "held", ...report });
    else console.log("Nothing was restored. Add --yes to go ahead.");
    return EXIT.changes;
  }

  const steps: string[] = [];
  using progress = createProgress();
  const next = await planned.run(watch(progress, label, steps));
  if (json) printJson({ result: "done", ...report, steps, next });
  else console.log([paint("bold", `Restored ${backup.name}.`), ...(next ? [plain(next)] : [])].join(" "));
  return EXIT.done;
}
