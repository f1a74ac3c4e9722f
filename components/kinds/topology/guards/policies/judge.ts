/** What writing or removing one policy costs, from the live broker. */
import { isEqual } from "es-toolkit/predicate";
import { vhostOf } from "../../address.ts";
import type { Edit, Scene } from "../../description.ts";
import type { Risk } from "../risks.ts";
import { costsOf } from "./costs.ts";
import { type Policy, type PolicyEdit, shiftsOf, withEdits } from "./predict.ts";

export async function risksOfPolicy(edit: Edit, { observer, earlier, others }: Scene): Promise<Risk[]> {
  const vhost = vhostOf(edit.address)!;
  const here = (edits: Edit[]) =>
    edits.flatMap(({ address, settings }): PolicyEdit[] => {
      if ((address.type !== "policy" && address.type !== "operatorPolicy") || address.vhost !== vhost) return [];
      const { name, type } = address;
      return [{ name, policy: settings && ({ name, ...settings } as Policy), isOperators: type === "operatorPolicy" }];
    });
  const landscape = withEdits(await observer.landscape(vhost), here(earlier));
  const isDone = ({ name, policy, isOperators }: PolicyEdit) =>
    isEqual(
      policy,
      landscape[isOperators ? "operatorPolicies" : "policies"].find((live) => live.name === name),
    );
  const pending = here(others).filter((each) => !isDone(each));
  const shifts = shiftsOf(landscape, here([edit])[0]!, pending);
  if (shifts.length === 0) return [];

  // Counting starts a program in the broker's pod, so it waits until the worst case shows a need for it.
  const deliveryLimit = await observer.deliveryLimit();
  if (costsOf(shifts, { loads: new Map(), deliveryLimit }).length === 0) return [];
  return costsOf(shifts, { loads: await observer.loads(vhost), deliveryLimit });
}
