/** One environment's page. What needs a person comes first. */
import { useState } from "preact/hooks";
import type { Summary } from "../plan/detail.ts";
import { DriftList, HeldPlan } from "./changes.tsx";
import { request, useEnvironment } from "./data.ts";
import { Badge, Section, When } from "./parts.tsx";
import { Backups, History, Manifests } from "./tables.tsx";

const isRecent = (at: string) => Date.now() - Date.parse(at) < 600_000;

export function Facts({ policy, revision, lastPassAt }: Summary) {
  return (
    <p class="dim">
      {[policy && `policy ${policy}`, revision && `revision ${revision}`].flatMap((fact) => (fact ? `${fact} · ` : []))}
      {lastPassAt ? (
        <>
          last pass <When at={lastPassAt} />
        </>
      ) : (
        "no pass yet"
      )}
    </p>
  );
}

function Progress({ since, working, lines }: NonNullable<Summary["running"]>) {
  return (
    <Section
      title="A pass is running"
      aside={
        <span class="dim">
          started <When at={since} />
        </span>
      }
    >
      <div role="log">
        {lines.length > 0 && <pre>{lines.slice(-12).join("\n")}</pre>}
        {Object.entries(working).map(([subject, what]) => (
          <p key={subject} class="busy">
            {subject}: {what}
          </p>
        ))}
      </div>
    </Section>
  );
}

export function EnvironmentPage({ summary, mayAct }: { summary: Summary; mayAct: boolean }) {
  const { name, state, message, paused, running, approval } = summary;
  const { detail, history = [] } = useEnvironment(summary) ?? {};
  const [error, setError] = useState<string>();
  const [reason, setReason] = useState<string>();
  const send = (route: string) =>
    request(`/${encodeURIComponent(name)}/${route}`, "POST").then(
      () => (setError(undefined), true),
      (failure: Error) => (setError(failure.message), false),
    );
  async function pause(event: Event): Promise<void> {
    event.preventDefault();
    if (await send(`pause?${new URLSearchParams({ reason: reason ?? "" })}`)) setReason(undefined);
  }
  const held = detail?.held;
  const schedules = detail?.manifests.filter(({ backups }) => backups) ?? [];

  return (
    <>
      <div class="title">
        <h1 tabIndex={-1}>
          {name} <Badge word={state} />
        </h1>
        {mayAct && reason === undefined && (
          <div class="actions">
            {!paused && <button onClick={() => send("reconcile")}>Check now</button>}
            <button onClick={() => (paused ? send("resume") : setReason(""))}>{paused ? "Resume" : "Pause"}</button>
          </div>
        )}
        {reason !== undefined && (
          <form class="actions" onSubmit={pause}>
            <input
              aria-label="Reason"
              placeholder="Reason"
              maxLength={200}
              value={reason}
              ref={(input) => void (reason === "" && input?.focus())}
              onInput={(event) => setReason(event.currentTarget.value)}
            />
            <button class="primary">Pause</button>
            <button type="button" onClick={() => setReason(undefined)}>
              Cancel
            </button>
          </form>
        )}
      </div>
      <p class="text lead" role="status">
        {message}
      </p>
      <Facts {...summary} />
      {error && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      {(approval?.state === "dropped" || approval?.state === "failed") && isRecent(approval.at) && (
        <p class="error text" role="alert">
          {approval.message}
        </p>
      )}
      <div class="columns">
        <div>
          {held && (
            <HeldPlan
              key={held.id}
              held={held}
              approval={approval}
              approve={mayAct ? () => send(`plans/${held.id}/approve`) : undefined}
            />
          )}
          {detail && detail.drift.length > 0 && <DriftList {...detail} />}
          {detail && detail.manifests.length > 0 && <Manifests manifests={detail.manifests} />}
          {schedules.length > 0 && <Backups schedules={schedules} />}
        </div>
        <div>
          {running && <Progress {...running} />}
          {history.length > 0 && <History history={history} />}
        </div>
      </div>
    </>
  );
}
