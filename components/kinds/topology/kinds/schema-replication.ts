import { z } from "zod";
import { refusal } from "../../../core/findings.ts";
import { optionalText, strictObject } from "../../../kubernetes/schema/values.ts";
import { pathOf, SCHEMA_UPSTREAM } from "../address.ts";
import type { Description, Subject } from "../description.ts";
import { OTHER_LOGIN, RIGHT_URIS, urisIn } from "../parameters.ts";
import { localReference, rabbitmqClusterReference } from "../schema.ts";

const spec = strictObject({
  /** A Secret with `username`, `password` and `endpoints`. A change of login is safe. Required. */
  upstreamSecret: localReference.optional(),
  /** As in `host:5672,other:5672`. A change needs approval. Default: the Secret's. */
  endpoints: optionalText,
  /** Refused: holdfast does not log in to Vault. */
  secretBackend: strictObject({
    /** Refused. */
    vault: z.unknown().optional(),
  }).optional(),
  /** The standby broker. A change makes it there, and removes it from the old one. Required. */
  rabbitmqClusterReference,
});

type Spec = z.output<typeof spec>;
export type SchemaReplicationSpecInput = z.input<typeof spec>;

function upstreamOf({ spec: { endpoints }, values = {} }: Subject<Spec>) {
  return { username: values.username, password: values.password, endpoints: urisIn(endpoints ?? values.endpoints) };
}

export const schemaReplication: Description<Spec> = {
  kind: "SchemaReplication",
  mayBePassedOn: true,
  spec,
  check({ upstreamSecret, secretBackend }) {
    const fix = "Put the login in a Secret, and name that in upstreamSecret.";
    if (secretBackend?.vault) return [refusal(["spec", "secretBackend"], "holdfast does not log in to Vault.", fix)];
    return upstreamSecret ? [] : [refusal(["spec", "upstreamSecret"], "This field is required.", fix)];
  },
  address: () => ({ type: "schemaReplication" }),
  reads: ({ upstreamSecret, endpoints }) => ({
    field: "upstreamSecret",
    name: upstreamSecret!.name,
    keys: ["username", "password", ...(endpoints ? [] : ["endpoints"])],
  }),
  settings: () => ({ upstream: RIGHT_URIS }),
  async read(api, address, subject) {
    const { value } = (await api.get<{ value: ReturnType<typeof upstreamOf> }>(pathOf(address))) ?? {};
    if (!value) return undefined;
    const { username, password, endpoints } = upstreamOf(subject);
    const login = value.username === username && value.password === password ? RIGHT_URIS : OTHER_LOGIN;
    return { upstream: String(value.endpoints) === String(endpoints) ? login : "another" };
  },
  write: (api, address, subject) =>
    api.send("PUT", pathOf(address), { name: SCHEMA_UPSTREAM, value: upstreamOf(subject) }),
  risksOfWrite: async ({ live }) =>
    live?.upstream === OTHER_LOGIN
      ? []
      : [{ what: "let an upstream overwrite this broker's definitions, and delete those that it lacks" }],
  risksOfRemoval: async () => [{ what: "stop following the upstream's definitions" }],
};
