import { render } from "preact";
import { useEffect } from "preact/hooks";
import type { Summary } from "../plan/detail.ts";
import { count } from "../plan/words.ts";
import { useHash, useOverview } from "./data.ts";
import { EnvironmentPage, Facts } from "./environment.tsx";
import { Badge, toneOf } from "./parts.tsx";

const URGENCY = ["bad", "warn", "info", "calm", "good"];

const hashOf = ({ name }: Summary) => `#/${encodeURIComponent(name)}`;
const needsPerson = ({ state }: Summary) => ["bad", "warn"].includes(toneOf(state));

function Glance({ environments }: { environments: Summary[] }) {
  const urgency = ({ state }: Summary) => URGENCY.indexOf(toneOf(state));
  const urgent = environments.filter(needsPerson).length;
  const unsettled = environments.filter(({ state }) => state !== "Converged").length;
  return (
    <>
      <h1 tabIndex={-1}>Environments</h1>
      <p class="lead" role="status">
        {urgent > 0
          ? `${urgent} of ${environments.length} could use a look.`
          : unsettled > 0
            ? `${unsettled} of ${environments.length} not converged.`
            : "Nothing needs you."}
      </p>
      <ul class="glance">
        {environments
          .toSorted((a, b) => urgency(a) - urgency(b))
          .map((summary) => {
            const { name, state, message, counts, running } = summary;
            return (
              <li key={name}>
                <a class={`card ${toneOf(state)}`} href={hashOf(summary)}>
                  <h2>
                    {name} <Badge word={state} />
                  </h2>
                  <p class="text clamp">{state === "Converged" ? "Everything is as its manifests say." : message}</p>
                  <p class={running ? "busy" : undefined}>
                    {counts.healthy} of {counts.manifests} healthy
                    {counts.drifted > 0 && ` · ${count(counts.drifted, "object")} drifted`}
                    {running && " · a pass is running"}
                  </p>
                  <Facts {...summary} />
                </a>
              </li>
            );
          })}
      </ul>
    </>
  );
}

function App() {
  const { overview, live } = useOverview();
  const hash = useHash();
  const { project = "holdfast", environments = [], you } = overview ?? {};
  const chosen = environments.find((each) => hashOf(each) === hash);
  const urgent = environments.filter(needsPerson).length;
  useEffect(
    () => void (document.title = `${urgent > 0 ? `(${urgent}) ` : ""}${chosen ? `${chosen.name} · ` : ""}${project}`),
  );
  useEffect(() => document.querySelector("h1")?.focus(), [hash, !overview]);

  return (
    <>
      <nav aria-label="Environments">
        <a class="brand" href="#/">
          {project}
        </a>
        <div class="tabs">
          {environments.slice(0, 8).map((each) => (
            <a
              key={each.name}
              class={toneOf(each.state)}
              href={hashOf(each)}
              aria-current={each === chosen ? "page" : undefined}
              title={each.state}
            >
              {each.name}
            </a>
          ))}
        </div>
        {you && (
          <form method="post" action="session/end">
            <span class="dim">
              {you.name}
              {you.role === "read" && " (read only)"}
            </span>
            <button>Sign out</button>
          </form>
        )}
      </nav>
      {!live && (
        <p class="error banner" role="alert">
          The service is not answering. What you see may be out of date.
        </p>
      )}
      <main>
        {overview &&
          (chosen ? (
            <EnvironmentPage key={chosen.name} summary={chosen} mayAct={you?.role === "approve"} />
          ) : (
            <Glance environments={environments} />
          ))}
      </main>
    </>
  );
}

render(<App />, document.body);
