import { quantityValue } from "../../../kubernetes/schema/quantity.ts";

const SUFFIXES = ["", "k", "M", "G", "T"];

export interface Heap {
  /** What follows `-Xmx`. */
  text: string;
  /** What the JVM makes of it: the suffix was chosen in powers of 1000, and is read in powers of 1024. */
  bytes: number;
}

export function heapOf(percentage: number, memoryRequest: string): Heap {
  // In doubles and in this order, as the operator does it. One byte's difference would restart an adopted node.
  let digits = Math.trunc((percentage / 100) * Number(quantityValue(memoryRequest)));
  let steps = 0;
  for (; digits > 0 && digits % 1000 === 0 && steps < SUFFIXES.length - 1; steps++) digits /= 1000;
  return { text: `${digits}${SUFFIXES[steps]}`, bytes: digits * 1024 ** steps };
}
