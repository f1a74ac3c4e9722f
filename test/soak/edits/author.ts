/** A careless person who edits the files, reads what each pass says, takes most edits back, and approves nothing. */
import { Deck } from "./deck.ts";
import { countDangling, type Doc, labelOf } from "./documents.ts";
import type { Pass, Trouble } from "./drivers.ts";
import type { Edit, Moment, Sort } from "./edit.ts";
import { firstDocuments } from "./environment.ts";
import { REMOVALS } from "./everyday.ts";
import { keeping, type Reach, reachOf, replay } from "./history.ts";
import type { Seen } from "./oracle/look.ts";
import { changes } from "./risky.ts";

export const OUTCOMES = ["applied", "held", "refused", "failed"] as const;
type Outcome = (typeof OUTCOMES)[number];

/** The chance, at each pass, that an edit is taken back. Those that were applied would wear the environment away. */
const REGRET: Record<Outcome, number> = { applied: 0.6, held: 0.8, refused: 1, failed: 1 };
const WORST_FIRST: [Trouble, Outcome][] = [
  ["refused", "refused"],
  ["failed", "failed"],
  ["held", "held"],
  ["behind", "held"],
];

export interface Entry extends Reach {
  edit: Edit;
  /** `kept` is no random edit, but puts back a manifest whose taking back would itself wait. */
  sort: Sort | "kept";
  kind: string;
  /** What its first pass made of it, and the latest. */
  outcome?: Outcome;
  standing?: Outcome;
  isLive?: boolean;
}

/** Everyday edits, moves between files and adoptions are for good. */
const isRisky = ({ sort, roles, adopts }: Entry) =>
  sort !== "everyday" && sort !== "kept" && roles.length > 0 && !adopts;

export class Author {
  /** Every random edit so far. */
  readonly drawn: Entry[] = [];
  /** What was done to the files since this was last emptied. */
  readonly diary: string[] = [];
  /** By label, each manifest as it was last applied. */
  readonly applied = new Map<string, Doc>();
  readonly #first: Doc[];
  readonly #deck: Deck;
  readonly #namespaces: Pick<Moment, "namespace" | "otherNamespace">;
  #entries: Entry[] = [];
  #troubles = new Map<string, Trouble>();
  /** The manifests that an edit has just left, or that the last pass did. */
  #unsettled = new Set<string>();

  constructor(seed: number, namespace: string, otherNamespace: string) {
    this.#first = firstDocuments(namespace);
    this.#deck = new Deck(seed);
    this.#namespaces = { namespace, otherNamespace };
  }

  get docs(): Doc[] {
    return this.#docsWith(this.#entries);
  }

  #docsWith(entries: Entry[]): Doc[] {
    return replay(
      this.#first,
      entries.map(({ edit }) => edit),
    );
  }

  #make(edit: Edit, sort: Entry["sort"]): Entry {
    const before = this.docs;
    const { manifest } = [...before, ...replay(before, [edit])].find(({ role }) => role === edit.role)!;
    const entry = { edit, sort, kind: manifest.kind, ...reachOf(edit, before) };
    this.#entries.push(entry);
    this.diary.push(`${sort}: ${edit.says}`);
    return entry;
  }

  takeBack(entries: Entry[], outcome?: Outcome): void {
    this.#entries = this.#entries.filter((entry) => !entries.includes(entry));
    for (const entry of entries) {
      entry.outcome ??= outcome;
      for (const role of entry.roles) this.#unsettled.add(role);
      this.diary.push(`taken back: ${entry.edit.says}`);
    }
  }

  #disturbed(): Set<string> {
    return new Set([...this.#unsettled, ...this.#entries.filter(isRisky).flatMap(({ roles }) => roles)]);
  }

  /** Gives the new edits. Removals wait together, so every other batch has only one, which nothing then shields. */
  edit(count: number): Entry[] {
    const isSparing = this.#deck.chance() < 0.5;
    this.#keepWhatWaitsUnasked();
    const isRegretted = ({ standing = "applied", dangles, removes }: Entry) =>
      this.#deck.chance() < REGRET[standing] || dangles || (isSparing && removes);
    this.takeBack(this.#entries.filter((entry) => isRisky(entry) && isRegretted(entry)));

    const batch: Entry[] = [];
    while (batch.length < count) {
      const [docs, disturbed] = [this.docs, this.#disturbed()];
      const { edit, sort } = this.#deck.deal({ docs, serial: this.drawn.length + 1, ...this.#namespaces }, (each) => {
        if (batch.some((entry) => entry.edit.role === each.role || (entry.adopts && entry.roles.includes(each.role))))
          return false;
        const { isNothing, removes, adopts } = reachOf(each, docs);
        if (adopts && (disturbed.has(each.role) || batch.some((entry) => entry.adopts))) return false;
        return !isNothing && !(isSparing && removes && batch.some((entry) => entry.removes));
      });
      const entry = this.#make(edit, sort);
      batch.push(entry);
      this.drawn.push(entry);
    }
    return batch;
  }

  /** Taking an edit back can need approval too, as when half of a rename was applied. It must not wait for ever. */
  #keepWhatWaitsUnasked(): void {
    const asked = new Set(this.#entries.filter(isRisky).flatMap(({ roles }) => roles));
    const unasked = [...this.#troubles].filter(([label]) => !asked.has(this.#roleOf(label)));
    const refused = new Set(unasked.flatMap(([label, trouble]) => (trouble === "refused" ? this.#roleOf(label) : [])));
    const mistaken = this.#entries.filter(({ sort, edit }) => sort === "kept" && refused.has(edit.role));
    this.takeBack(mistaken);
    const adopted = new Set(this.docs.flatMap(({ role, isAdopted }) => (isAdopted ? role : [])));
    for (const [label, trouble] of unasked) {
      const doc = this.applied.get(label);
      if (!doc || trouble === "behind" || trouble === "failed" || adopted.has(doc.role)) continue;
      const edit = keeping(doc);
      if (mistaken.some((entry) => entry.edit.role === doc.role) || reachOf(edit, this.docs).isNothing) continue;
      this.#make(edit, "kept");
    }
  }

  #roleOf(label: string): string {
    return (this.applied.get(label) ?? this.docs.find(({ manifest }) => labelOf(manifest) === label))?.role ?? label;
  }

  /** Takes back each edit with which the files would not pass. */
  async keepOnly(passes: (docs: Doc[]) => boolean | Promise<boolean>): Promise<void> {
    const suspects = this.#entries.filter((entry) => isRisky(entry) || entry.sort === "kept");
    const left = new Set(suspects);
    for (const suspect of suspects) {
      left.delete(suspect);
      if (!(await passes(this.#docsWith(this.#entries.filter((entry) => !left.has(entry)))))) left.add(suspect);
    }
    this.takeBack([...left], "refused");
  }

  /** Leaves only what a person could approve, and at least one such edit. */
  async prepareApproval(): Promise<void> {
    this.#keepWhatWaitsUnasked();
    const isHopeless = ({ standing, edit }: Entry) =>
      standing === "refused" || standing === "failed" || edit.isNeverApproved;
    this.takeBack(this.#entries.filter((entry) => isRisky(entry) && isHopeless(entry)));
    if (countDangling(this.docs) > 0) await this.keepOnly((docs) => countDangling(docs) === 0);
    if (this.#entries.some((entry) => isRisky(entry) && entry.standing === "held")) return;
    const moment = { docs: this.docs, serial: this.drawn.length + this.#entries.length + 1, ...this.#namespaces };
    this.#make(changes(moment)[0]!, "change");
  }

  read({ troubles, isBroken }: Pass): void {
    const docs = this.docs.filter(({ isAdopted }) => !isAdopted);
    const ofRoles = [...troubles].map(([label, trouble]) => ({ role: this.#roleOf(label), trouble }));
    for (const entry of this.#entries) {
      const own = ofRoles.flatMap(({ role, trouble }) => (entry.roles.includes(role) ? trouble : []));
      entry.standing = WORST_FIRST.find(([trouble]) => own.includes(trouble))?.[1] ?? (isBroken ? "failed" : "applied");
      entry.outcome ??= entry.standing;
    }
    this.#troubles = troubles;
    if (isBroken) return;
    for (const label of this.applied.keys()) if (!troubles.has(label)) this.applied.delete(label);
    for (const doc of docs) if (!troubles.has(labelOf(doc.manifest))) this.applied.set(labelOf(doc.manifest), doc);
  }

  /** Gives the everyday edits of this batch that did not take effect, though no other edit stood in their way. */
  confirm(batch: Entry[], seen: Seen, { troubles, isBroken }: Pass): Entry[] {
    for (const entry of this.#entries) entry.isLive ||= entry.edit.everyday?.isLive(seen);
    const [disturbed, labels] = [this.#disturbed(), new Set(this.docs.map(({ manifest }) => labelOf(manifest)))];
    const isRemovalInTrouble = ([label, trouble]: [string, Trouble]) =>
      trouble === "refused" || (!labels.has(label) && !this.#roleOf(label).startsWith("worker-"));
    if ([...troubles].some(isRemovalInTrouble) || batch.some(({ adopts }) => adopts)) disturbed.add(REMOVALS);
    this.#unsettled = new Set([...troubles.keys()].map((label) => this.#roleOf(label)));
    return batch.filter(
      ({ edit: { role, everyday }, isLive }) =>
        everyday && !isLive && !isBroken && ![role, ...everyday.needs].some((each) => disturbed.has(each)),
    );
  }
}
