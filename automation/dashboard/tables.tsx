/** Manifests against clusters, backups and history. */
import { useState } from "preact/hooks";
import type { HistoryEntry, ManifestView } from "../plan/detail.ts";
import { Badge, Section, When } from "./parts.tsx";

const MOST_ROWS = 200;

function wordOf({ sync, health = "Unknown" }: ManifestView): string {
  return sync === "Applied" || health === "Lost" ? health : sync;
}

export function Manifests({ manifests }: { manifests: ManifestView[] }) {
  const [filter, setFilter] = useState("");
  const clusters = [...new Set(manifests.map(({ cluster }) => cluster))].toSorted();
  const isFine = (copies: ManifestView[]) => Number(copies.every((each) => wordOf(each) === "Healthy"));
  const rows = [...Map.groupBy(manifests, ({ label }) => label)]
    .filter(([label]) => label.toLowerCase().includes(filter.toLowerCase()))
    .toSorted(([, a], [, b]) => isFine(a) - isFine(b));
  const search = (
    <input
      type="search"
      aria-label="Filter manifests"
      placeholder="Filter"
      value={filter}
      onInput={(event) => setFilter(event.currentTarget.value)}
    />
  );
  return (
    <Section title="Manifests" aside={manifests.length > 10 && search}>
      <div class="scroll" tabIndex={0} role="group" aria-label="Manifests by cluster">
        <table>
          <thead>
            <tr>
              <th scope="col">Manifest</th>
              {clusters.map((cluster) => (
                <th scope="col">{cluster}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, MOST_ROWS).map(([label, copies]) => (
              <tr key={label}>
                <th scope="row">
                  <span class="dim">{label.split(" ")[0]}</span> {label.slice(label.indexOf(" ") + 1)}
                </th>
                {clusters.map((cluster) => {
                  const copy = copies.find((each) => each.cluster === cluster);
                  return (
                    <td>
                      {copy && <Badge word={wordOf(copy)} />}{" "}
                      <span class="dim text">
                        {copy
                          ? ((copy.health === "Lost" ? copy.summary : copy.problem) ??
                            (copy.backups && copy.health === "Healthy" ? "" : copy.summary))
                          : "–"}
                      </span>
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.length > MOST_ROWS && <p class="dim">The filter finds the other {rows.length - MOST_ROWS}.</p>}
    </Section>
  );
}

export function Backups({ schedules }: { schedules: ManifestView[] }) {
  return (
    <Section title="Backups">
      {schedules.map(({ id, label, cluster, health = "Unknown", backups = {} }) => {
        const recent = Object.entries(backups).flatMap(([key, text]) => (key.startsWith("history.") ? text : []));
        return (
          <article key={id}>
            <h3>
              {label} <Badge word={health} /> <span class="dim">on {cluster}</span>
            </h3>
            <p>
              {backups.lastSuccess ? (
                <>
                  Last success <When at={backups.lastSuccess} />.
                </>
              ) : (
                "No backup has succeeded yet."
              )}{" "}
              {backups.nextRun && (
                <>
                  Next run <When at={backups.nextRun} />.
                </>
              )}
            </p>
            {recent.length > 0 && <pre>{recent.join("\n")}</pre>}
          </article>
        );
      })}
    </Section>
  );
}

export function History({ history }: { history: HistoryEntry[] }) {
  return (
    <Section title="History">
      <ol class="history">
        {history.map(({ id, type, at, message, by, result, causes, revision, seconds, lines, times }) => {
          const facts = [
            by && `${type === "pass" ? "approved " : ""}by ${by}`,
            causes?.join(", "),
            seconds !== undefined && `${seconds.toFixed(1)} s`,
            revision && `revision ${revision}`,
            type === "pass" && `pass ${id}`,
            type === "pass" && times > 1 && `${times} times in a row`,
          ];
          return (
            <li key={id}>
              <Badge word={result ?? type} />
              <div>
                <p class="text">{message}</p>
                <p class="dim">
                  <When at={at} /> {facts.flatMap((fact) => (fact ? ` · ${fact}` : []))}
                </p>
                {lines.length > 0 && (
                  <details>
                    <summary>What it did</summary>
                    <pre>{lines.join("\n")}</pre>
                  </details>
                )}
              </div>
            </li>
          );
        })}
      </ol>
    </Section>
  );
}
