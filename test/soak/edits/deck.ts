/** Deals edits from a seed. None comes twice before the others of its sort have come, so a short run covers more. */
import { createHash } from "node:crypto";
import { sortBy } from "es-toolkit/array";
import type { Edit, Moment, Sort } from "./edit.ts";
import { everydayEdits } from "./everyday.ts";
import { changes, moves, removals, renames } from "./risky.ts";

/** Each with its weight. */
const SUITS: Record<Sort, [number, (moment: Moment) => Edit[]]> = {
  everyday: [6, everydayEdits],
  change: [5, changes],
  rename: [4, renames],
  move: [3, moves],
  removal: [4, removals],
};
const WEIGHTED = Object.entries(SUITS).flatMap(([sort, [weight]]) => Array<Sort>(weight).fill(sort as Sort));

export class Deck {
  readonly #seed: number;
  readonly #dealt = new Map<string, number>();
  #draws = 0;

  constructor(seed: number) {
    this.#seed = seed;
  }

  /** From 0 to 1. */
  chance(): number {
    return createHash("sha256").update(`${this.#seed}/${this.#draws++}`).digest().readUInt32BE() / 2 ** 32;
  }

  deal(moment: Moment, fits: (edit: Edit) => boolean): { edit: Edit; sort: Sort } {
    const keyOf = ({ says }: Edit) => says.replaceAll(/\d+/g, "");
    const timesOf = (edit: Edit) => this.#dealt.get(keyOf(edit)) ?? 0;
    for (;;) {
      const sort = WEIGHTED[Math.floor(this.chance() * WEIGHTED.length)]!;
      const ranked = SUITS[sort][1](moment).map((edit) => ({ edit, rank: timesOf(edit) + this.chance() }));
      const { edit } = sortBy(ranked, ["rank"]).find((each) => fits(each.edit)) ?? {};
      if (!edit) continue;
      this.#dealt.set(keyOf(edit), timesOf(edit) + 1);
      return { edit, sort };
    }
  }
}
