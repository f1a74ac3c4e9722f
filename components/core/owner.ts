/**
 * An owner is `project/stack/manifest`: the one manifest that may change or delete a thing. It is kept in an
 * annotation of each object, and for what cannot have one in a broker's inventory or beside an AlloyDB resource.
 */
import { type Finding, refusal } from "./findings.ts";

const RUN_ADOPT = "Run `holdfast adopt` to take it over; in your own program, annotate it holdfast.dev/adopt.";

/**
 * Names the manifest or component as well as the stack. An object that moved from one to another would be applied
 * under its new Pulumi name and then deleted under its old one.
 */
export function ownerFor(project: string, stack: string, maker: string): string {
  return `${project}/${stack}/${maker}`;
}

export function partsOfOwner(owner: string): { stack: string; maker: string } {
  const parts = owner.split("/");
  return { stack: parts.slice(0, 2).join("/"), maker: parts.slice(2).join("/") };
}

/** For something that exists, and that another owner has, or none. */
export function refuseForeign(label: string, owner: string | undefined): Finding[] {
  return [
    owner === undefined
      ? refusal([], `${label} exists, but holdfast did not make it.`, RUN_ADOPT)
      : refusal([], `${label} belongs to ${owner}.`, `If that is gone from its stack: ${RUN_ADOPT}`),
  ];
}
