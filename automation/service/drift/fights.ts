/** Notices when something keeps undoing our repairs of one object. Pure. */

const TOLERATED = 5;
/** An object that stays as we left it for this long, after any pause, has no quarrel. */
const PEACE_MS = 60_000;
const FIRST_PAUSE_MS = 15_000;
const LONGEST_PAUSE_MS = 900_000;

export interface Quarrel {
  rounds: number;
  lastAt: number;
}

/** Notes a repair, or a pass that was asked for one. */
export function withRound(quarrel: Quarrel | undefined, now: number): Quarrel {
  const isOver = !quarrel || now > (pausedUntil(quarrel) ?? quarrel.lastAt) + PEACE_MS;
  return { rounds: isOver ? 1 : quarrel.rounds + 1, lastAt: now };
}

export function pausedUntil(quarrel: Quarrel | undefined): number | undefined {
  if (!quarrel || quarrel.rounds < TOLERATED) return undefined;
  return quarrel.lastAt + Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (quarrel.rounds - TOLERATED));
}
