/** One run of random edits, from an empty stack to the approval of what is held. */
import { join } from "node:path";
import { countBy } from "es-toolkit/array";
import { expect } from "vitest";
import { CHECKOUT, eventually, TestProject } from "../../support/project.ts";
import { Author, type Entry } from "./author.ts";
import type { Doc } from "./documents.ts";
import { commandLine, type Driver, type Pass, service } from "./drivers.ts";
import { figuresOf } from "./figures.ts";
import { save } from "./files.ts";
import { Oracle } from "./oracle/index.ts";

const EDITS_IN_A_PASS = Number(process.env.HOLDFAST_SOAK_BATCH ?? 9);
/** Taking one refused edit back can show that another is refused too. */
const TIDYING_PASSES = 4;

const say = (text: string) => console.log(`${new Date().toISOString().slice(11, 19)} ${text}`);
const namesIn = (docs: Doc[], namespace: string) =>
  new Set(
    docs.flatMap(({ manifest: { kind, metadata } }) =>
      metadata.namespace === namespace ? `${kind} ${metadata.name}` : [],
    ),
  );

interface Projects {
  first: TestProject;
  second: TestProject;
  /** A second checkout of the first environment, which the service does not watch. */
  scratch: TestProject;
}

export class EditRun {
  readonly #seed: number;
  readonly #projects: Projects;
  readonly #author: Author;
  readonly #passes: string[] = [];
  /** What the second environment has, as it was adopted. */
  readonly #adopted: Doc[] = [];
  /** By role, the schedules in force, or the last that was. */
  readonly #schedules = new Map<string, Doc[]>();
  #driver: Driver;
  #oracle?: Oracle;
  #last?: Pass;
  #saved = "";

  private constructor(seed: number, projects: Projects) {
    [this.#seed, this.#projects] = [seed, projects];
    this.#author = new Author(seed, projects.first.name, projects.second.name);
    this.#driver = this.#driverAt(0);
  }

  static async create(seed: number): Promise<EditRun> {
    const first = await TestProject.create(`edits-${seed}`);
    const second = await first.sibling(`edits-${seed}-second`);
    const namespaces = [first, second].map(({ name }) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
    await first.write("namespace", ...namespaces);
    return new EditRun(seed, { first, second, scratch: await first.copy() });
  }

  async dispose(): Promise<void> {
    this.#oracle?.stop();
    await this.#projects.first.dispose();
  }

  /** An odd seed starts and ends under the service, and an even one under `up`. The other has the middle half. */
  #driverAt(progress: number): Driver {
    const isMiddle = progress >= 0.25 && progress < 0.75;
    return ((this.#seed % 2 === 1) === isMiddle ? commandLine : service)(this.#projects.first);
  }

  /** Throws at the first loss. Gives the number of everyday edits, and of those that were seen to take effect. */
  async play(count: number): Promise<{ everyday: number; live: number }> {
    const [author, started] = [this.#author, Date.now()];
    await this.#begin();
    while (author.drawn.length < count) {
      const size = Math.min(EDITS_IN_A_PASS, count - author.drawn.length);
      const next = this.#driverAt((author.drawn.length + size / 2) / count);
      if (next.name !== this.#driver.name) {
        await this.#driver.close();
        this.#driver = next;
      }
      await this.#round(author.edit(size));
    }
    const approved = await this.#end();

    const everyday = author.drawn.filter(({ sort }) => sort === "everyday");
    const live = everyday.filter(({ isLive }) => isLive).length;
    const kept = Object.entries(this.#oracle!.kept).map(([what, number]) => [`${what} kept`, number]);
    const figures = {
      seed: this.#seed,
      minutes: ((Date.now() - started) / 60_000).toFixed(1),
      passes: this.#passes.length,
      ...countBy(this.#passes.toSorted(), (pass) => `  ${pass}`),
      "everyday edits seen live": `${live} of ${everyday.length}`,
      [`manifests approved, through ${this.#driver.name}`]: approved,
      ...Object.fromEntries(kept),
    };
    console.log(figuresOf(author.drawn, figures));
    return { everyday: everyday.length, live };
  }

  async #begin(): Promise<void> {
    const { first, scratch } = this.#projects;
    const { result } = await this.#pass([]);
    if (result !== "converged") this.#fail(["the first pass did not converge"]);
    await eventually(async () => {
      const { code, output } = await first.holdfast("status");
      expect(code, output).toBe(0);
    }, 600);
    const setting = {
      name: first.name,
      root: first.root,
      holdfast: join(CHECKOUT, "bin/holdfast"),
      backupRoot: scratch.root,
    };
    this.#oracle = await Oracle.fill(setting, this.#schedulesInForce());
    await this.#check([]);
  }

  async #isValid(docs: Doc[]): Promise<boolean> {
    const { scratch } = this.#projects;
    save(
      scratch,
      docs.filter(({ isAdopted }) => !isAdopted),
    );
    return (await scratch.run(join(CHECKOUT, "bin/holdfast"), ["validate", `stacks/${scratch.name}`])).code === 0;
  }

  async #round(batch: Entry[]): Promise<void> {
    if (!(await this.#isValid(this.#author.docs))) {
      // The invalid files get their pass too. What would be adopted stays for the next.
      const docs = this.#author.docs.filter(({ role }) => !this.#adopted.some((doc) => doc.role === role));
      await this.#note(() => this.#driver.pass(async () => save(this.#projects.first, docs)), "invalid");
      await this.#expectNoLoss();
      this.#saved = "";
      await this.#author.keepOnly((each) => this.#isValid(each));
    }
    if (JSON.stringify(this.#author.docs) === this.#saved) return;
    await this.#pass(batch);
    await this.#check(batch);
  }

  async #pass(batch: Entry[]): Promise<Pass> {
    const adoption = batch.find(({ adopts }) => adopts);
    const write = async () => {
      if (adoption) await this.#adopt(adoption);
      const { docs } = this.#author;
      this.#saved = JSON.stringify(docs);
      save(
        this.#projects.first,
        docs.filter(({ isAdopted }) => !isAdopted),
      );
    };
    const pass = await this.#note(() => this.#driver.pass(write, !!adoption));
    this.#author.read(pass);
    return pass;
  }

  async #note(act: () => Promise<Pass>, as?: string): Promise<Pass> {
    const started = Date.now();
    const pass = (this.#last = await act());
    const hasRefusal = [...pass.troubles.values()].includes("refused");
    if (pass.said.includes("Paused by")) this.#fail(["the run left the environment paused"]);
    const ending = `${this.#driver.name}: ${as ?? (hasRefusal && !pass.isBroken ? "refused in part" : pass.result)}`;
    const seconds = Math.round((Date.now() - started) / 1_000);
    say(`Pass ${this.#passes.push(ending)}, after ${this.#author.drawn.length} edits, in ${seconds} s. ${ending}`);
    if (process.env.HOLDFAST_SOAK_PLANS || ending.endsWith("failed")) console.log(this.#story());
    return pass;
  }

  /** The second environment takes the object over first, and only then does the manifest leave the first. */
  async #adopt(entry: Entry): Promise<void> {
    const { second } = this.#projects;
    const doc = [...this.#author.applied.values()].find(
      ({ role, isLeftover }) => role === entry.edit.role && !isLeftover,
    );
    save(second, [...this.#adopted, ...(doc ? [doc] : [])]);
    const { stdout, output } = await second.holdfast("adopt", ["--yes", "--json"]);
    const { applied = [] } = JSON.parse(stdout) as { applied?: string[] };
    if (doc && applied.some((id) => id.endsWith(`/${doc.manifest.metadata.name}`))) return void this.#adopted.push(doc);
    say(`The adoption was refused: ${output.match(/"message": .*/g)?.join(" ")}`);
    save(second, this.#adopted);
    this.#author.takeBack([entry], "refused");
  }

  /** The command line finds a schedule in the files, where a waiting edit may have renamed or removed it. */
  #schedulesInForce() {
    const docs = [...this.#author.applied.values()];
    const schedules = docs.filter(({ manifest }) => manifest.kind === "BackupSchedule");
    for (const [role, own] of Map.groupBy(schedules, (doc) => doc.role)) this.#schedules.set(role, own);
    const all = [...this.#schedules.values()].flat();
    save(this.#projects.scratch, [...all, ...docs.filter(({ manifest }) => manifest.kind === "RabbitmqCluster")]);
    return all.map(({ role, manifest: { metadata } }) => ({
      role,
      name: metadata.name,
      namespace: metadata.namespace,
    }));
  }

  get #stacks(): string[] {
    const { first, second } = this.#projects;
    return this.#adopted.length > 0 ? [first.name, second.name] : [first.name];
  }

  async #expectNoLoss(stacks = [this.#projects.first.name]) {
    const declared = namesIn(this.#author.docs, this.#projects.first.name);
    const { losses, seen } = await this.#oracle!.check({ declared, schedules: this.#schedulesInForce(), stacks });
    if (losses.length > 0) this.#fail(losses);
    return seen;
  }

  async #check(batch: Entry[]): Promise<void> {
    const seen = await this.#expectNoLoss(batch.some(({ adopts }) => adopts) ? this.#stacks : undefined);
    const overdue = this.#author.confirm(batch, seen, this.#last!);
    if (overdue.length > 0) this.#fail(overdue.map(({ edit }) => `an everyday edit was not applied: ${edit.says}`));
    this.#author.diary.length = 0;
  }

  /** Gives the number of manifests that were approved. */
  async #end(): Promise<number> {
    const { first } = this.#projects;
    const isTidy = ({ result, troubles }: Pass) => result === "held" && troubles.size > 0;
    for (let passes = 0; passes === 0 || !isTidy(this.#last!); passes++) {
      if (passes === TIDYING_PASSES) this.#fail(["taking the refused edits back did not leave a plan to approve"]);
      await this.#author.prepareApproval();
      await this.#round([]);
    }
    const { troubles, said } = this.#last!;
    this.#author.diary.push(`approved:\n${said.replaceAll(/^/gm, "    ")}`);
    const { result } = await this.#note(() => this.#driver.approve());
    await this.#driver.close();
    const plan = await first.holdfast("plan");
    const losses = [
      ...(result === "converged" ? [] : ["the approval did not converge"]),
      ...(plan.code === 0 ? [] : [`the plan after the approval is not empty:\n${plan.output}`]),
      ...(await this.#oracle!.checkApproved(this.#stacks, namesIn(this.#adopted, first.name))),
    ];
    if (losses.length > 0) this.#fail(losses);
    return troubles.size;
  }

  #story(): string {
    const lines = ["The edits since the last good check:", ...this.#author.diary.map((line) => `  ${line}`)];
    return [...lines, `The pass, through ${this.#driver.name}:`, this.#last?.said.replaceAll(/^/gm, "  ")].join("\n");
  }

  #fail(losses: string[]): never {
    const heading = `With seed ${this.#seed}, after ${this.#author.drawn.length} edits and ${this.#passes.length} passes:`;
    throw new Error([heading, ...losses.map((loss) => `  ${loss}`), this.#story()].join("\n"));
  }
}
