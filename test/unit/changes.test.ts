import { hostname } from "node:os";
import { describe, expect, test } from "vitest";
import { changeOf } from "../../automation/plan/changes.ts";
import { failuresOf, type Operation, type ResourceOp } from "../../automation/pulumi/events.ts";
import { holdersOf, isDead } from "../../automation/pulumi/locks.ts";
import { manifestOf } from "../../components/runtime/urns.ts";

const urnOf = (type: string, name: string) => `urn:pulumi:dev::p::holdfast:index:Environment$${type}::${name}`;
function step(kind: string, operation: Operation, more: Partial<ResourceOp> = {}): ResourceOp {
  const type = `kubernetes:core/v1:${kind}`;
  return { urn: urnOf(type, `local/${kind}/ns/x`), type, operation, paths: [], refreshedPaths: [], ...more };
}
describe("a step's class", () => {
  test("a user's own command is not mistaken for a step with nothing due", () => {
    const own = {
      ...step("x", "delete"),
      type: "command:local:Command",
      urn: "urn:pulumi:dev::p::command:local:Command::seed#1",
    };
    expect(changeOf(own, {})).toMatchObject({ action: "delete", subject: "Command seed#1", impact: "destructive" });
  });
});

test("a secret is masked wherever it stands, and state's decrypted copy is never shown", () => {
  const wrap = (more: object) => ({ "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", ...more });
  const hidden = wrap({ ciphertext: "[secret]" });
  const changed = step("ConfigMap", "update", {
    paths: ["data", "spec.a.b"],
    before: { spec: hidden },
    after: { data: { k: hidden }, spec: hidden },
  });
  const stored = {
    urn: "",
    type: "",
    retainOnDelete: false,
    inputs: { spec: wrap({ plaintext: '{"a":{"b":"hunter2"}}' }) },
  };
  expect(changeOf(changed, { stored })?.fields).toEqual([
    { path: "data", from: undefined, to: { k: "[secret]" }, drift: false },
    { path: "spec.a.b", from: "[secret]", to: "[secret]", drift: false },
  ]);
});

test("resources are told apart by manifest, and providers belong to none", () => {
  expect(manifestOf(urnOf("x:y:Z$command:local:Command", "local/Z.y/ns/a#task/settle"))).toBe("local/Z.y/ns/a");
  expect(manifestOf(urnOf("kubernetes:rbac/v1:Role", "local/Role.rbac/ns/system:reader"))).toBe(
    "local/Role.rbac/ns/system:reader",
  );
  expect(manifestOf(urnOf("pulumi:providers:kubernetes", "local"))).toBeUndefined();
});

test("a failed step is reported by its own last word, without the script", () => {
  const message = 'exit status 1: running "node -e ...":\nwaiting: pod a\nfailed: Pod a is stuck.\n';
  const diagnostic = (text: string, urn?: string) => ({
    sequence: 0,
    timestamp: 0,
    diagnosticEvent: { urn, message: text, color: "never", severity: "error" as const },
  });
  const events = [
    diagnostic(message, urnOf("command:local:Command", "local/Z/ns/a#task/t")),
    diagnostic("update failed\n"),
  ];
  expect(failuresOf(events)).toEqual([{ id: "local/Z/ns/a", message: "Pod a is stuck." }]);
});

test("a lock's holder is dead only if it is on record as ours, on this machine, and gone", () => {
  const line = (host: string, pid: number) =>
    `  file:///s/locks/1.json: created by ann@${host} (pid ${pid}) at ${new Date().toISOString()}`;
  const neverAPid = 2 ** 22 + 1;
  const lines = [line(hostname(), neverAPid), line(hostname(), process.pid), line("elsewhere", neverAPid)];
  const holders = holdersOf(["error: the stack is currently locked by 3 lock(s).", ...lines].join("\n"));
  const ours = [neverAPid, process.pid].map((pid) => ({ host: hostname(), pid }));
  expect(holders.map((holder) => isDead(holder, ours))).toEqual([true, false, false]);
  expect(holders.map((holder) => isDead(holder))).toEqual([false, false, false]);
  expect(holdersOf(lines[0]!)).toEqual([]);
});
