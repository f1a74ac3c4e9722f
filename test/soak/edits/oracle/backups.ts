/** Makes and counts backups with holdfast's command line, in a checkout that has only the schedules in force. */
import { execa } from "execa";
import type { LiveObject } from "./look.ts";

const FIRST_BACKUPS = 2;
/** What the first manifests ask for, one of them by default. */
const RETENTION = 7;

export interface Schedule {
  /** Its first name. */
  role: string;
  name: string;
  namespace: string;
}

interface Listed {
  schedules?: { label: string; backups: { name: string; phase: string }[] }[];
}

export class Backups {
  /** By role, the backups that its first retention would have kept, oldest first. */
  readonly #due = new Map<string, string[]>();
  /** By name, the settings that each schedule last ran with. */
  readonly #tried = new Map<string, string>();
  readonly #holdfast: (command: string, ...args: string[]) => Promise<{ failure?: string; stdout: string }>;

  constructor(program: string, cwd: string, environment: string) {
    this.#holdfast = async (command, ...args) => {
      const all = ["backup", command, environment, ...args, "--json"];
      const { failed, stdout, stderr } = await execa(program, all, { cwd, reject: false });
      return { stdout, failure: failed ? `holdfast ${all.join(" ")} failed: ${stdout} ${stderr}` : undefined };
    };
  }

  get count(): number {
    return [...this.#due.values()].flat().length;
  }

  async fill(schedules: Schedule[]): Promise<void> {
    for (let made = 1; made < FIRST_BACKUPS; made++) {
      const failures = (await Promise.all(schedules.map((schedule) => this.#run(schedule)))).flat();
      if (failures.length > 0) throw new Error(failures.join("\n"));
    }
  }

  async #run({ name, namespace }: Schedule): Promise<string[]> {
    return [(await this.#holdfast("run", `${namespace}/${name}`)).failure ?? []].flat();
  }

  /** Only a run prunes, so each schedule in `objects` is run once whenever its runner's settings have changed. */
  async check(schedules: Schedule[], objects: LiveObject[], namespace: string): Promise<string[]> {
    const runs = schedules.map((schedule) => {
      const { data } =
        objects.find(({ kind, metadata }) => kind === "ConfigMap" && metadata.name === `${schedule.name}-cron`) ?? {};
      const settings = JSON.stringify(data);
      if (!data || schedule.namespace !== namespace || this.#tried.get(schedule.name) === settings) return [];
      this.#tried.set(schedule.name, settings);
      return this.#run(schedule);
    });
    const losses = (await Promise.all(runs)).flat();

    const { stdout, failure } = await this.#holdfast("list");
    if (failure) return [...losses, failure];
    const { schedules: listed = [] } = JSON.parse(stdout) as Listed;
    for (const [role, bearers] of Map.groupBy(schedules, (schedule) => schedule.role)) {
      const found = listed
        .filter(({ label }) => bearers.some((each) => label.endsWith(` ${each.namespace}/${each.name}`)))
        .flatMap(({ backups }) => backups.flatMap(({ name, phase }) => (phase === "Succeeded" ? name : [])));
      const due = [...new Set([...(this.#due.get(role) ?? []), ...found.toReversed()])].slice(-RETENTION);
      const gone = due.filter((name) => !found.includes(name));
      if (gone.length > 0) losses.push(`${gone.length} of ${due.length} backups are not listed: ${gone.join(", ")}`);
      this.#due.set(role, due);
    }
    return losses;
  }
}
