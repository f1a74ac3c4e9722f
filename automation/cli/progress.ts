import { styleText } from "node:util";
import { createLogUpdate } from "log-update";
import type { Progress } from "../pulumi/progress.ts";
import { plain } from "./output.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MOST_LINES = 12;

/** Live on a terminal, and plain lines anywhere else. */
export function createProgress(): Progress & Disposable {
  return process.stderr.isTTY ? liveProgress() : lineProgress();
}

function lineProgress(): Progress & Disposable {
  const last = new Map<string, string | undefined>();
  return {
    working(subject, what) {
      if (what && what !== last.get(subject)) console.error(plain(`${subject}: ${what} ...`));
      last.set(subject, what);
    },
    done: (subject, what) => console.error(plain(`${subject}: ${what}`)),
    note: (text) => console.error(plain(text)),
    [Symbol.dispose]() {},
  };
}

function liveProgress(): Progress & Disposable {
  const screen = createLogUpdate(process.stderr);
  const paint = (style: "green" | "cyan" | "yellow" | "dim", text: string) =>
    styleText(style, text, { stream: process.stderr });
  const busy = new Map<string, { what: string; since: number }>();
  let frame = 0;

  function draw(): void {
    if (busy.size === 0) return;
    const spinner = paint("cyan", FRAMES[frame++ % FRAMES.length]!);
    const lines = [...busy].slice(0, MOST_LINES).map(([subject, { what, since }]) => {
      const seconds = paint("dim", `${Math.round((Date.now() - since) / 1_000)} s`);
      return `${spinner} ${plain(`${subject}: ${what}`)} ${seconds}`;
    });
    screen(lines.join("\n"));
  }
  function erase(): void {
    screen.clear();
    screen.done();
  }
  const timer = setInterval(draw, 120).unref();

  return {
    working(subject, what) {
      if (what) busy.set(subject, { what, since: busy.get(subject)?.since ?? Date.now() });
      else if (busy.delete(subject) && busy.size === 0) erase();
    },
    done: (subject, what) => screen.persist(`${paint("green", "✓")} ${plain(`${subject}: ${what}`)}`),
    note: (text) => screen.persist(`${paint("yellow", "!")} ${plain(text)}`),
    [Symbol.dispose]() {
      clearInterval(timer);
      erase();
    },
  };
}
