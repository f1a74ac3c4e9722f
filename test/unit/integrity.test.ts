/** Invalid state, and settings that are in the wrong place. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { faultOf, mended } from "../../automation/pulumi/integrity.ts";
import type { Resource } from "../../automation/pulumi/state-edits.ts";
import { loadSettings } from "../../components/environment/load.ts";
import { refuseOtherSettings } from "../../components/environment/settings.ts";
import { parseState } from "../../components/runtime/state.ts";
import { projectWith } from "../support/folder.ts";

const resource = (types: string, name: string, more: Partial<Resource> = {}): Resource => ({
  urn: `urn:pulumi:e::p::${types}::${name}`,
  type: types.split("$").at(-1)!,
  ...more,
});
const stack = resource("pulumi:pulumi:Stack", "p-e");
const environment = resource("holdfast:index:Environment", "e", { parent: stack.urn });
const under = (parent: Resource, type: string, name: string, more?: Partial<Resource>) =>
  resource(`${parent.urn.split("::")[2]}$${type}`, name, { parent: parent.urn, ...more });
const provider = under(environment, "pulumi:providers:kubernetes", "local");
const broker = under(environment, "holdfast:rabbitmq:RabbitmqCluster", "r");
const first = under(broker, "kubernetes:core/v1:Secret", "r#a", { provider: `${provider.urn}::id` });
const second = under(broker, "command:local:Command", "r#b", { dependencies: [first.urn] });
const ALL = [stack, environment, provider, broker, first, second];

test("any order, with any components missing, is mended to the same resources under the same parents", async () => {
  const damaged = fc.tuple(
    fc.shuffledSubarray(ALL, { minLength: ALL.length }),
    fc.subarray([stack, environment, broker]),
  );
  const links = (resources: Resource[]) =>
    resources.map(({ urn, parent, dependencies }) => `${urn} ${parent} ${dependencies}`).toSorted();
  const property = fc.property(damaged, ([order, missing]) => {
    const { deployment } = mended({ deployment: { resources: order.filter((each) => !missing.includes(each)) } }) as {
      deployment: { resources: Resource[] };
    };
    expect([faultOf(parseState(deployment)), links(deployment.resources)]).toEqual([undefined, links(ALL)]);
  });
  await fc.assert(property, { seed: 16 });
});

test("a fault is named, and a dependency that leads nowhere is dropped", () => {
  const resources = ALL.filter((each) => each !== first);
  expect(faultOf(parseState({ resources }))).toBe("r#b refers to r#a, which is missing");
  expect(faultOf(parseState({ resources: [...resources, first] }))).toBe("r#b refers to r#a, which comes after it");
  expect(
    faultOf(parseState((mended({ deployment: { resources } }) as { deployment: unknown }).deployment)),
  ).toBeUndefined();
});

test("a setting in Pulumi.yaml is refused by line", async () => {
  const root = await projectWith({
    "Pulumi.yaml": "name: p\nstackConfigDir: stacks\nconfig:\n  holdfast:policy:\n    value: {apply: report}\n",
  });
  await expect(loadSettings(root, "dev")).rejects.toThrow(/Pulumi\.yaml:3:.*holdfast:policy would be ignored here/);
});

test("a setting that Pulumi has merged in from elsewhere is refused, unless it changes nothing", async () => {
  const settings = await loadSettings(await projectWith({}), "dev");
  const withPolicy = (policy: string) => () =>
    refuseOtherSettings(
      settings,
      { "holdfast:clusters": JSON.stringify(settings.clusters), "holdfast:policy": policy },
      "dev",
    );
  expect(withPolicy('{"apply":"report"}')).toThrow("gives holdfast:policy another value");
  expect(withPolicy("report")).toThrow("gives holdfast:policy another value");
  expect(withPolicy('{"apply":"safe"}')).not.toThrow();
});
