/** A component's arguments, and what of them a preview knows. */
import * as pulumi from "@pulumi/pulumi";
import { cloneDeepWith } from "es-toolkit/object";
import { isPlainObject } from "es-toolkit/predicate";
import { NOT_KNOWN } from "../core/objects.ts";

/** `T`, with an `Input` allowed at any depth. */
export type DeepInput<T> = pulumi.Input<
  T extends (infer Item)[] ? DeepInput<Item>[] : T extends object ? { [Key in keyof T]: DeepInput<T[Key]> } : T
>;

export interface MetadataArgs {
  /** Changing it makes another, and removes this one. Default: the component's name. */
  name?: string;
  /** Changing it makes another, and removes this one. Default: the provider's, or `default`. */
  namespace?: string;
  /** They reach its children as they would under the operator. Default: none. */
  labels?: Record<string, string>;
  /** holdfast's own options are those under `holdfast.dev/`. Default: none. */
  annotations?: Record<string, string>;
}

export interface ManifestArgs<Spec> {
  /** As in the manifest. Default: the component's name, in the provider's namespace. */
  metadata?: DeepInput<MetadataArgs>;
  /** As in the manifest. Default: every field's own. */
  spec?: DeepInput<Spec>;
}

/** For a kind whose `spec` has required fields. */
export type ArgsWithSpec<Spec> = ManifestArgs<Spec> & Required<Pick<ManifestArgs<Spec>, "spec">>;

/** Gives nothing for an output that a preview does not know. */
export async function valueOf<T>(output: pulumi.Output<T>): Promise<{ value: T } | undefined> {
  let known: { value: T } | undefined;
  // This answer comes only once the callback has run, or has been skipped.
  await pulumi.isSecret(output.apply((value) => void (known = { value })));
  return known;
}

/** The plain value of an input, with `NOT_KNOWN` for each output in it that is not known. */
export async function resolve(input: unknown): Promise<unknown> {
  const value: unknown = await input;
  if (pulumi.Output.isInstance(value)) return ((await valueOf(value)) ?? { value: NOT_KNOWN }).value;
  if (Array.isArray(value)) return Promise.all(value.map(resolve));
  if (!isPlainObject(value)) return value;
  const entries = Object.entries(value).map(async ([key, each]) => [key, await resolve(each)] as const);
  return Object.fromEntries(await Promise.all(entries));
}

export function holdsUnknown(value: unknown): boolean {
  return JSON.stringify(value ?? null).includes(NOT_KNOWN);
}

/** Tells Pulumi which values are not known. */
export function withUnknowns<T>(value: T): T {
  if (!pulumi.runtime.isDryRun() || !holdsUnknown(value)) return value;
  return cloneDeepWith(value, (each: unknown) =>
    typeof each === "string" && each.includes(NOT_KNOWN) ? pulumi.output(pulumi.unknown) : undefined,
  );
}
