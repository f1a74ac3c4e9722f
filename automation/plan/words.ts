/** Wording that the terminal, the service and the dashboard share. */

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
