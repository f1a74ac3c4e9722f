/** `backup run`, `list` and `restore`, for the manifests of any kind that makes backups. */
import type { Backup, RestoreOptions, Watcher } from "../../components/core/backups.ts";
import { HoldfastError } from "../../components/core/findings.ts";
import type { Progress } from "../pulumi/progress.ts";
import { confirm } from "./confirm.ts";
import type { Flags } from "./flags.ts";
import { EXIT, indent, paint, plain, printJson } from "./output.ts";
import { createProgress } from "./progress.ts";
import { choose, find, open, read, readAll, schedulesOf } from "./schedules.ts";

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
  const { label, backups } = choose(await schedulesOf(await open(flags.root, environment)), name);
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
  const definition = await open(root, environment);
  const schedules = name === undefined ? await readAll(definition) : [await read(await find(definition, name))];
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
  const { label, backups } = await find(await open(root, environment), name, wanted);
  const backup = (await backups.list()).find((each) => (wanted ? each.name === wanted : each.phase === "Succeeded"));
  if (backup?.phase !== "Succeeded") {
    const what = backup
      ? `${backup.name} is ${backup.phase}, and cannot be restored`
      : `${label} has no backup ${wanted ?? "that succeeded"}`;
    throw new HoldfastError(`${what}. See \`holdfast backup list ${environment} ${name}\`.`);
  }

  const planned = await backups.planRestore(backup, { into, database });
  // `--yes` agrees to a restore, and not to a choice that nobody has seen.
  const doubt = wanted ? undefined : backup.doubt;
  if (doubt) planned.plan.unshift(doubt);
  const heading = `Restore ${backup.name}, taken at ${backup.created}${backup.detail ? ` (${backup.detail})` : ""}:`;
  if (!json) console.log(`${paint("bold", plain(heading))}\n${indent(plain(planned.plan.join("\n")), 2)}\n`);
  const report = { backup: backup.name, plan: planned.plan };
  if ((!yes || doubt) && (json || !(await confirm("Restore it?")))) {
    if (json) printJson({ result: "held", ...report });
    else console.log(`Nothing was restored. ${doubt ? "Name the backup that you want." : "Add --yes to go ahead."}`);
    return EXIT.changes;
  }

  const steps: string[] = [];
  using progress = createProgress();
  const next = await planned.run(watch(progress, label, steps));
  if (json) printJson({ result: "done", ...report, steps, next });
  else console.log([paint("bold", `Restored ${backup.name}.`), ...(next ? [plain(next)] : [])].join(" "));
  return EXIT.done;
}
