/** The running program's own stack. The SDK cannot tell what that holds, and so what a run is about to delete. */
import * as pulumi from "@pulumi/pulumi";
import { unanswered } from "../kubernetes/errors.ts";
import { HoldfastError } from "../kubernetes/findings.ts";
import type { Manifest } from "../kubernetes/format.ts";
import type { Context } from "../kubernetes/kind.ts";
import { parseState, perishableNamespacesIn, type State, type StoredResource } from "./state.ts";

/** Its secrets stay encrypted, and it takes no lock. */
export async function readOwnState(): Promise<State> {
  const { execa } = await import("execa");
  // A self-managed backend has this one organization, and in its older layout takes only a bare name.
  const scope = pulumi.getOrganization() === "organization" ? [] : [pulumi.getOrganization(), pulumi.getProject()];
  const args = ["stack", "export", "--non-interactive", "--stack", [...scope, pulumi.getStack()].join("/")];
  const options = { cwd: pulumi.getRootDirectory() || undefined, env: { PULUMI_SKIP_UPDATE_CHECK: "true" } };
  const { failed, stdout, stderr, code } = await execa("pulumi", args, {
    ...options,
    reject: false,
    maxBuffer: Infinity,
  });
  if (!failed) return parseState((JSON.parse(stdout) as { deployment?: unknown }).deployment);
  throw new HoldfastError(
    `The program cannot read its stack's state (${stderr.trim() || code}), and so cannot tell what this run would delete. ` +
      "Make `pulumi stack export` work in the program's environment.",
  );
}

export async function storedChildrenOf(component: pulumi.Resource): Promise<StoredResource[]> {
  const urn = await new Promise<string>((resolve) => component.urn.apply(resolve));
  return [...(await readOwnState()).resources.values()].filter(({ parent }) => parent === urn);
}

/** A component runs after what it depends on, so by then state has a Namespace that this very run has made. */
export async function isInPerishableNamespace(
  { metadata: { namespace: name = "default" } }: Manifest,
  context: Context,
  component: pulumi.Resource,
): Promise<boolean> {
  const state = await readOwnState().catch(unanswered);
  const isPerishable = state
    ? perishableNamespacesIn(state).includes(name)
    : // An inline program may have no way to its state, and then any Namespace of Pulumi's may be its own.
      !!(
        await context.live({ apiVersion: "v1", kind: "Namespace", name }).catch(unanswered)
      )?.metadata.managedFields?.some(({ manager }) => manager.startsWith("pulumi"));
  if (isPerishable) {
    const message =
      `Deleting this program's Namespace ${name} would delete the data in it, so the component is protected and cannot be destroyed. ` +
      "To lift that, give the Namespace `retainOnDelete: true`, or annotate the component holdfast.dev/delete-data, and run `pulumi up`.";
    void pulumi.log.warn(message, component);
  }
  return isPerishable;
}
