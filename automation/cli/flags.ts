/** The flags that every command has, and readers for the values of others. */
import { InvalidArgumentError, Option } from "commander";
import { durationMs, isDuration } from "../../components/core/annotations.ts";

/** Its value is in milliseconds. */
export function duration(flags: string, description: string, standard: string): Option {
  return new Option(flags, description).default(durationMs(standard), standard).argParser((text) => {
    if (!isDuration(text) || durationMs(text) > durationMs("500h"))
      throw new InvalidArgumentError('Write a duration such as "90s", "20m" or "2h", up to "500h".');
    return durationMs(text);
  });
}

export function whole(flags: string, description: string, standard: number, [least, most]: [number, number]): Option {
  return new Option(flags, description).default(standard).argParser((text) => {
    if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most)
      throw new InvalidArgumentError(`Use a whole number from ${least} to ${most}.`);
    return Number(text);
  });
}

export interface Flags {
  /** The project's folder. */
  root: string;
  json?: boolean;
  yes?: boolean;
}
