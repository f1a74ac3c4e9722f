/** Puts data into the environment, and then says what of it is lost. It uses none of holdfast's code. */
import { Backups, type Schedule } from "./backups.ts";
import { Client } from "./clients.ts";
import {
  definitionsOf,
  inGoogle,
  type LiveObject,
  loginIn,
  objectsIn,
  type Seen,
  setDatabasePassword,
} from "./look.ts";
import {
  credentialsIn,
  goneFrom,
  lossesInGoogle,
  lossesOfObjects,
  lossesOfWorkloads,
  nameOf,
  ofKind,
  strayPasswords,
} from "./objects.ts";
import { faultsOfState } from "./state.ts";

export interface Setting {
  /** Of the environment, its namespace and its project in Google. */
  name: string;
  root: string;
  holdfast: string;
  /** A checkout that holds the schedules in force. */
  backupRoot: string;
}

/** What the author of the manifests knows. */
export interface Intent {
  /** In the namespace, in either environment, as `Deployment web`. */
  declared: Set<string>;
  schedules: Schedule[];
  /** The stacks that were written to. */
  stacks: string[];
}

export class Oracle {
  readonly #setting: Setting;
  readonly #first: Pick<Seen, "objects" | "google">;
  readonly #backups: Backups;
  readonly #app: Client;
  readonly #cache: Client;
  #before: LiveObject[];

  private constructor(setting: Setting, first: Pick<Seen, "objects" | "google">) {
    const { name, holdfast, backupRoot } = setting;
    [this.#setting, this.#first, this.#before] = [setting, first, first.objects];
    this.#backups = new Backups(holdfast, backupRoot, name);
    const login = (secret: string) => loginIn(first.objects, secret);
    this.#app = new Client(`bus.${name}.svc`, "shop", login("app-user-credentials"), ["orders", "audit", "retries"]);
    this.#cache = new Client(`cache.${name}.svc`, "/", login("cache-default-user"), ["sessions"]);
  }

  static async fill(setting: Setting, schedules: Schedule[]): Promise<Oracle> {
    const { name } = setting;
    // As an administrator's ALTER ROLE would. Google never shows a password, so holdfast cannot know of this one.
    await setDatabasePassword(`projects/${name}/locations/europe-west1/clusters/db/users/reports`, "Pw-by-hand");
    const oracle = new Oracle(setting, { objects: await objectsIn(name), google: (await inGoogle(name)).stored });
    await Promise.all([oracle.#app.fill(), oracle.#cache.fill(), oracle.#backups.fill(schedules)]);
    void oracle.#app.consume("jobs");
    return oracle;
  }

  stop(): void {
    this.#app.stop();
    this.#cache.stop();
  }

  get kept() {
    const { objects, google } = this.#first;
    return {
      messages: this.#app.messages + this.#cache.messages,
      backups: this.#backups.count,
      claims: ofKind(objects, "PersistentVolumeClaim").length,
      credentials: credentialsIn(objects).size,
      "AlloyDB resources": Object.keys(google).filter((name) => !name.includes("/operations/")).length,
    };
  }

  async check({ declared, schedules, stacks }: Intent): Promise<{ losses: string[]; seen: Seen }> {
    const { name } = this.#setting;
    const [ofBrokers, ofState] = await Promise.all([this.#tryBrokers(), faultsOfState(this.#setting.root, stacks)]);
    const [objects, { stored: google, requests }] = await Promise.all([objectsIn(name), inGoogle(name)]);
    const losses = [
      ...ofBrokers,
      ...ofState,
      ...lossesOfObjects(this.#first.objects, objects),
      ...lossesOfWorkloads(this.#before, objects, declared),
      ...lossesInGoogle(this.#first.google, google),
      ...strayPasswords(requests),
      ...(await this.#backups.check(schedules, objects, name)),
    ];
    this.#before = objects;
    const definitions = await definitionsOf(`bus.${name}.svc`, loginIn(this.#first.objects, "bus-default-user")).catch(
      ({ message }: Error) => {
        losses.push(`the default user cannot use the management API: ${message}`);
        return { queues: [], users: [], policies: [], bindings: [] };
      },
    );
    return { losses, seen: { objects, google, definitions } };
  }

  /** An approval may cost what was shown, but never the state, nor what another environment has adopted. */
  async checkApproved(stacks: string[], adopted: Set<string>): Promise<string[]> {
    const theirs = this.#before.filter((object) => adopted.has(nameOf(object)));
    const gone = goneFrom(await objectsIn(this.#setting.name), theirs);
    return [
      ...(await faultsOfState(this.#setting.root, stacks)),
      ...gone.map((object) => `the second environment's ${nameOf(object)} is gone`),
    ];
  }

  async #tryBrokers(): Promise<string[]> {
    const [app, cache] = [this.#app, this.#cache];
    const unless = async (earlier: string[], next: () => Promise<string[]>) => (earlier.length > 0 ? earlier : next());
    const routes = async () =>
      unless(await app.route("events", "order", "orders"), () => app.deadLetter("retries", "orders"));
    const results = await Promise.all([
      app.logIn().then((refused) => unless(refused, async () => unless(await app.count("jobs"), routes))),
      cache.logIn().then((refused) => unless(refused, () => cache.count())),
    ]);
    return results.flat();
  }
}
