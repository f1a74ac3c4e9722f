/** A held plan, and drift. */
import { useState } from "preact/hooks";
import type { Detail, Held, Summary } from "../plan/detail.ts";
import { count } from "../plan/words.ts";
import { Badge, Difference, Section, When } from "./parts.tsx";

function Changes({ changes }: { changes: Held["others"] }) {
  return (
    <ul class="changes">
      {changes.map(({ action, subject, impact, stake, drift, fields, restarts }) => (
        <li>
          <p>
            <Badge word={action} /> {subject} {impact !== "safe" && <Badge word={impact} />}
            {action === "create" && drift && <span class="dim"> It was deleted by hand.</span>}
          </p>
          {stake && <p class="stake">{stake}</p>}
          {fields.map((field) => (
            <Difference {...field} remark={field.drift ? "puts back a change made by hand" : undefined} />
          ))}
          {restarts.length > 0 && <p class="restarts">Restarts {restarts.join(", ")}</p>}
        </li>
      ))}
    </ul>
  );
}

/** Its key is the plan's id, so a plan that changes while someone reads it must be confirmed afresh. */
export function HeldPlan({
  held,
  approval,
  approve,
}: Pick<Summary, "approval"> & { held: Held; approve?(): Promise<boolean> }) {
  const [step, setStep] = useState<"reading" | "asking">("reading");
  const progress = approval?.plan === held.id ? approval : undefined;
  const isUnderWay = progress?.state === "waiting" || progress?.state === "applying";
  const losses = [...held.manifests, ...held.others].filter(({ impact }) => impact === "destructive").length;
  const confirm = () => approve!().then(() => setStep("reading"));
  return (
    <Section
      title={held.approvable ? "Held plan" : "What a pass would change"}
      aside={<code class="dim">{held.id}</code>}
    >
      {held.manifests.map(({ id, label, file, state, impact, changes, notes }) => (
        <article key={id}>
          <h3>
            {label} <Badge word={impact} />{" "}
            <span class="dim">{state === "removed" ? "Its manifest was removed." : file}</span>
          </h3>
          {notes.map((note) => (
            <p class="dim">{note}</p>
          ))}
          <Changes changes={changes} />
          {changes.length === 0 && <p class="dim">Only Pulumi's own records change.</p>}
        </article>
      ))}
      {held.others.length > 0 && (
        <article>
          <h3>Other resources</h3>
          <Changes changes={held.others} />
        </article>
      )}
      {held.approvable && (
        <footer>
          {held.opensAt && (
            <p class="dim">
              A maintenance window opens <When at={held.opensAt} />.
            </p>
          )}
          {!approve && <p class="dim">Your token may only read.</p>}
          {step === "asking" && (
            <p role="alert">
              Apply exactly this plan now?{losses > 0 && ` It is destructive for ${count(losses, "manifest")}.`}
            </p>
          )}
          {isUnderWay && (
            <p role="status" class="text">
              {progress.state === "applying"
                ? "It is being applied."
                : `The approval by ${progress.by} waits. ${progress.message ?? "The plan is checked again first."}`}
            </p>
          )}
          {approve && !isUnderWay && (
            <button
              class={step === "asking" && losses > 0 ? "danger" : "primary"}
              onClick={step === "asking" ? confirm : () => setStep("asking")}
            >
              {step === "asking" ? "Yes, apply it" : "Approve"}
            </button>
          )}
          {step === "asking" && <button onClick={() => setStep("reading")}>Cancel</button>}
        </footer>
      )}
    </Section>
  );
}

export function DriftList({ drift, counts }: Pick<Detail, "drift" | "counts">) {
  return (
    <Section title="Drift" aside={<span class="dim">− as applied, + live</span>}>
      {drift.map(({ manifest, object, what, since, fields, fight }) => (
        <article key={manifest + object}>
          <h3>
            {object} <Badge word={what} />{" "}
            <span class="dim">
              on {manifest.split("/")[0]}, <When at={since} />
            </span>
          </h3>
          {fight && (
            <p class="restarts">
              {fight.manager ?? "Something"} keeps changing it back. The next repair is <When at={fight.until} />.
            </p>
          )}
          {fields.map(({ path, from, to, added, manager }) => (
            <Difference
              path={path}
              from={to}
              to={from}
              remark={[added && "added", manager && `by ${manager}`, added && "and left in place"]
                .filter(Boolean)
                .join(" ")}
            />
          ))}
        </article>
      ))}
      {counts.drifted > drift.length && <p class="dim">And {count(counts.drifted - drift.length, "more object")}.</p>}
    </Section>
  );
}
