import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import pRetry from "p-retry";
import { lastLines } from "../programs.ts";
import { filesIn } from "../state.ts";

const WAIT_MS = 180_000;
const RESTART_DELAY_MS = 1_000;

let restartOnExit = false;

/** Until this is called, a daemon that ends takes the sandbox with it, so that a bad start fails at once. */
export function keepDaemonsRunning(): void {
  restartOnExit = true;
}

export function daemon(program: string, flags: Record<string, string | number | boolean>): void {
  const logFile = join(filesIn(process.cwd()).logs, `${program}.log`);
  const log = openSync(logFile, "a");
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  spawn(program, args, { stdio: ["ignore", log, log] }).once("exit", (code, signal) => {
    console.error(`${program} ended with ${signal ?? `code ${code}`}:\n${lastLines(readFileSync(logFile, "utf8"), 8)}`);
    if (!restartOnExit) process.exit(1);
    setTimeout(() => daemon(program, flags), RESTART_DELAY_MS);
  });
  closeSync(log);
}

/** Tries `check` until it resolves. */
export async function waitFor(what: string, check: () => Promise<unknown>): Promise<void> {
  try {
    await pRetry(check, { retries: Infinity, factor: 1, minTimeout: 250, maxRetryTime: WAIT_MS });
  } catch (cause) {
    throw new Error(`Gave up waiting for ${what} after ${WAIT_MS / 1_000} s: ${String(cause)}`, { cause });
  }
  console.error(`${process.uptime().toFixed(1)} s: ${what}`);
}
