/** Small pieces that several pages show. */
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { differenceOf } from "../plan/difference.ts";

const TONES: Record<string, string[]> = {
  good: ["Converged", "Healthy", "converged", "safe", "create", "Succeeded", "resume", "repair"],
  bad: [
    "Lost",
    "accept",
    "Failed",
    "Invalid",
    "Unhealthy",
    "Refused",
    "failed",
    "invalid",
    "destructive",
    "delete",
    "replace",
    "deleted",
  ],
  warn: ["Drifted", "Held", "held", "disruptive", "update", "edited"],
  calm: ["Paused", "Starting", "pause", "keep", "abandon"],
};

export function toneOf(word: string): string {
  return Object.keys(TONES).find((tone) => TONES[tone]!.includes(word)) ?? "info";
}

export function Badge({ word }: { word: string }) {
  return <span class={`badge ${toneOf(word)}`}>{word}</span>;
}

const UNITS = [
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
] as const;
const relative = new Intl.RelativeTimeFormat("en");

export function When({ at }: { at: string }) {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 5_000);
    return () => clearInterval(timer);
  }, []);
  const seconds = (Date.parse(at) - Date.now()) / 1_000;
  const [unit, size] = UNITS.find(([, each]) => Math.abs(seconds) >= each) ?? ["second", 1];
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {Math.abs(seconds) < 5 ? "just now" : relative.format(Math.round(seconds / size), unit)}
    </time>
  );
}

export function Section({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** What goes is above what comes. */
export function Difference({
  path,
  from,
  to,
  remark,
}: {
  path: string;
  from?: unknown;
  to?: unknown;
  remark?: string;
}) {
  const lines = differenceOf(from, to);
  return (
    <div class="difference">
      <div class="path">
        <code>{path}</code>
        {remark && <span class="dim">{remark}</span>}
      </div>
      {lines.length === 0 && <pre>{`${JSON.stringify(from)} → ${JSON.stringify(to)}`}</pre>}
      {lines.map(({ sign, text }) =>
        sign === "-" ? (
          <del>{`− ${text}`}</del>
        ) : sign === "+" ? (
          <ins>{`+ ${text}`}</ins>
        ) : (
          <pre>{`${sign} ${text}`}</pre>
        ),
      )}
    </div>
  );
}
