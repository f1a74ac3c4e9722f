/** The two ways in which saved files are applied, and what each says of a pass. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { eventually, type TestProject } from "../../support/project.ts";
import { TestService } from "../../support/service.ts";

/** `held` is destructive itself, and `behind` waits only for something else. */
export type Trouble = "behind" | "held" | "failed" | "refused";

export interface Pass {
  result: string;
  /** By label, each manifest that is not as the files have it. */
  troubles: Map<string, Trouble>;
  /** It ended before it had a plan, or a write failed, so any manifest may have been left out. */
  isBroken: boolean;
  /** What a person would have read. */
  said: string;
}

export interface Driver {
  name: string;
  /** `save` changes the files. With `isSlow` it also runs commands, during which no pass should start. */
  pass(save: () => Promise<void>, isSlow?: boolean): Promise<Pass>;
  approve(): Promise<Pass>;
  close(): Promise<void>;
}

interface Planned {
  id: string;
  impact: string;
  state: string;
  changes: { action: string; subject: string; impact: string }[];
  problems?: { message: string }[];
}

const labelOf = (id: string) => id.replace(/^[^/]+\/([^./]+)[^/]*\//, "$1 ");

function describe({ id, impact, changes, problems = [] }: Planned, outcome: string): string {
  const lines = [...changes.map((each) => `${each.action} ${each.subject}`), ...problems.map((each) => each.message)];
  return `${labelOf(id)}: ${outcome}, ${impact}: ${lines.join("; ")}`;
}

export function commandLine(project: TestProject): Driver {
  async function up(...flags: string[]): Promise<Pass> {
    const { stdout, output } = await project.holdfast("up", [...flags, "--json"]);
    const outcome = JSON.parse(stdout) as {
      result: string;
      plan?: { manifests: Planned[] };
      waiting: string[];
      applied: string[];
      failures: { id?: string; message: string }[];
      health: Record<string, { state: string; summary: string }>;
    };
    const { result, plan, waiting, applied, failures, health } = outcome;
    if (!plan) return { result: "failed", troubles: new Map(), isBroken: true, said: output };
    function troubleOf({ id, state, impact }: Planned): Trouble | undefined {
      if (state === "refused") return state;
      if (waiting.includes(id)) return impact === "destructive" ? "held" : "behind";
      return applied.includes(id) ? undefined : "failed";
    }
    const changed = plan.manifests.filter(({ state }) => state !== "unchanged");
    const said = [
      ...changed.map((each) => describe(each, troubleOf(each) ?? "applied")),
      ...failures.map(({ id, message }) => `${id} failed: ${message}`),
      ...Object.entries(health).flatMap(([id, each]) => (each.state === "Healthy" ? [] : `${id}: ${each.summary}`)),
    ];
    const troubles = changed.flatMap((each) =>
      troubleOf(each) ? [[labelOf(each.id), troubleOf(each)!] as const] : [],
    );
    return { result, troubles: new Map(troubles), isBroken: failures.length > 0, said: said.join("\n") };
  }
  return { name: "up", pass: (save) => save().then(() => up()), approve: () => up("--yes"), close: async () => {} };
}

export function service(project: TestProject): Driver {
  let running: TestService | undefined;
  let isPaused = false;

  async function pause(): Promise<void> {
    if (!running || isPaused) return;
    isPaused = true;
    await running.request(project, "pause");
    await running.reaches(project, "Paused", undefined, 600);
  }

  /** Waits for the first pass after that line of the log which has one of these causes. */
  async function passFor(served: TestService, from: number, ...wanted: string[]): Promise<Pass> {
    const ended = await eventually(async () => {
      const lines = served.logs.slice(from);
      const started = lines.find(({ causes }) => wanted.some((cause) => String(causes).includes(cause)));
      const line = started && lines.find(({ msg, pass }) => msg === "a pass ended" && pass === started.pass);
      if (!line) throw new Error(`No pass has ended:\n${served.output.slice(-3_000)}`);
      return line;
    }, 900);
    // The service tries a failed pass again after two seconds, which would only repeat the refusal.
    if (ended.result === "failed") await pause();
    const { manifests, held } = await eventually(async () => {
      const detail = await served.detail(project);
      expect(detail.running?.id).not.toBe(ended.pass);
      return detail;
    });
    const isHeld = (id: string) => held?.manifests.some((each) => each.id === id && each.impact === "destructive");
    const troubles = new Map<string, Trouble>();
    for (const { id, sync } of manifests) {
      if (sync === "Held") troubles.set(labelOf(id), isHeld(id) ? "held" : "behind");
      else if (sync !== "Applied") troubles.set(labelOf(id), sync === "Refused" ? "refused" : "failed");
    }
    const applied = (await served.history(project)).find(({ id }) => id === ended.pass)?.lines ?? [];
    const said = [String(ended.detail), ...applied, ...(held?.manifests ?? []).map((each) => describe(each, "waits"))];
    const isExplained = manifests.some(
      ({ sync, problem }) => sync === "Refused" && String(ended.detail).includes(problem!),
    );
    const isBroken = [...troubles.values()].includes("failed") || (ended.result === "failed" && !isExplained);
    return {
      result: String(ended.result),
      troubles,
      isBroken: isBroken || ended.result === "invalid",
      said: said.join("\n"),
    };
  }

  async function resume(served: TestService): Promise<void> {
    if (isPaused) await served.request(project, "resume");
    isPaused = false;
  }

  return {
    name: "serve",
    async pass(save, isSlow) {
      if (isSlow) await pause();
      const from = running?.logs.length ?? 0;
      await save();
      running ??= await TestService.start(project, [project.name, "--interval=2h"]);
      await resume(running);
      return passFor(running, from, "start", "files", "resume");
    },
    async approve() {
      const served = running!;
      // A pass that applied something beside a held step is followed by one that plans that again.
      await eventually(async () => {
        for (const ms of [0, 1_000])
          expect((await sleep(ms).then(() => served.detail(project))).running).toBeUndefined();
      }, 600);
      const [{ heldPlan }, from] = [await served.detail(project), served.logs.length];
      await resume(served);
      expect(await served.request(project, `plans/${heldPlan}/approve`)).toBe(202);
      return passFor(served, from, "approval");
    },
    async close() {
      await running?.stop();
      // A pause outlasts the service, and would hold `up` too.
      if (isPaused) await project.holdfast("resume");
      [running, isPaused] = [undefined, false];
    },
  };
}
