/** A broker's exported definitions. Pure. */
import { HoldfastError } from "../../../kubernetes/findings.ts";

export const SECRET_KEY = "definitions.json.gz";
export const fileOf = (backup: string) => `${backup}.json.gz`;

type Item = Partial<Record<string, unknown>>;

/** The lists that a restore is checked by, and what names an item in each. */
const LISTS = {
  vhosts: ["name"],
  users: ["name"],
  permissions: ["vhost", "user"],
  policies: ["vhost", "name"],
  queues: ["vhost", "name"],
  exchanges: ["vhost", "name"],
  bindings: ["vhost", "source", "destination", "routing_key"],
};
type List = keyof typeof LISTS;

export type Definitions = Record<List, Item[]> & { parameters?: Item[]; global_parameters?: Item[] };

/** A broker sends 200 before it writes the body, so a body that is cut off is the only sign of a failure. */
export function parseDefinitions(text: string): Definitions {
  let parsed: Partial<Definitions> | null;
  try {
    parsed = JSON.parse(text) as Partial<Definitions> | null;
  } catch {
    throw new HoldfastError(`The definitions are cut off, or are not JSON (${text.length} characters).`);
  }
  const missing = Object.keys(LISTS).find((list) => !Array.isArray(parsed?.[list as List]));
  if (missing) throw new HoldfastError(`The definitions have no list of ${missing}.`);
  return parsed as Definitions;
}

export function summaryOf({ vhosts, users, queues }: Definitions): string {
  return `${vhosts.length} vhost(s), ${users.length} user(s), ${queues.length} queue(s); no messages`;
}

/** An import overwrites users and parameters, but the target must keep its own name and the login in its Secret. */
export function forImport(definitions: Definitions, ownUser: string): Definitions {
  const isIdentity = ({ name }: Item) => name === "cluster_name" || name === "internal_cluster_id";
  return {
    ...definitions,
    users: definitions.users.filter(({ name }) => name !== ownUser),
    global_parameters: definitions.global_parameters?.filter((each) => !isIdentity(each)) ?? [],
  };
}

/** A shovel or a federation link in a scratch broker would take real messages from wherever it points. */
export function forDrill(definitions: Definitions): Definitions {
  const isInert = ({ component }: Item) => component === "vhost-limits" || component === "operator_policy";
  return { ...definitions, parameters: definitions.parameters?.filter(isInert) ?? [] };
}

/** What `wanted` has and `found` lacks, each as `queues shop/config`. */
export function missingFrom(found: Definitions, wanted: Definitions): string[] {
  const namesIn = (definitions: Definitions) =>
    Object.entries(LISTS).flatMap(([list, keys]) =>
      definitions[list as List].map((item) => `${list} ${keys.map((key) => item[key]).join("/")}`),
    );
  const present = new Set(namesIn(found));
  return namesIn(wanted).filter((name) => !present.has(name));
}
