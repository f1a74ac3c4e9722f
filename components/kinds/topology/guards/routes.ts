/** What depends on a queue, an exchange or a binding, and so what its removal costs. Pure. */
import type { BindingAddress } from "../address.ts";
import type { Routes, Traffic } from "../observe/index.ts";
import { definitionsOf, inForce, type Target } from "./policies/predict.ts";
import { counted, listOf, type Risk } from "./risks.ts";

/** Any other type is a plugin's, and may hold messages, as `x-delayed-message` does. */
const ONLY_ROUTES = /^(direct|fanout|topic|headers|x-(consistent-hash|modulus-hash|local-random|random))$/;

type End = Pick<Target, "kind" | "name">;

export function mayHoldMessages({ kind, type }: Target): boolean {
  return kind === "exchange" && !ONLY_ROUTES.test(type);
}

const destinationOf = ({ destinationType: kind, destination: name }: BindingAddress): End => ({ kind, name });
const keyOf = ({ kind, name }: End) => `${kind} ${name}`;

/** Where each queue sends its dead letters, and each exchange what it cannot route. */
function spillsOf({ landscape }: Routes): { from: Target; to: End }[] {
  const definitions = definitionsOf(landscape);
  return landscape.targets.flatMap((from) =>
    definitions(from).flatMap((definition) => {
      const obeyed = inForce(from, definition);
      const exchange = obeyed[from.kind === "queue" ? "dead-letter-exchange" : "alternate-exchange"];
      if (exchange === undefined) return [];
      // The default exchange hands a message to the queue that its key names.
      const queue = String(obeyed["dead-letter-routing-key"] ?? "");
      const to: End = exchange === "" ? { kind: "queue", name: queue } : { kind: "exchange", name: String(exchange) };
      return { from, to };
    }),
  );
}

/** The queues and exchanges that keep messages and may pass them on to `end` with no client's help. */
function feedersOf(end: End, routes: Routes): Target[] {
  const links = [
    ...spillsOf(routes),
    ...routes.bindings.map((each) => ({
      from: { kind: "exchange", name: each.source } as End,
      to: destinationOf(each),
    })),
  ];
  const into = Map.groupBy(links, ({ to }) => keyOf(to));
  const upstream = new Set([keyOf(end)]);
  for (const key of upstream) for (const { from } of into.get(key) ?? []) upstream.add(keyOf(from));
  return routes.landscape.targets.filter(
    (target) => upstream.has(keyOf(target)) && (target.kind === "queue" || mayHoldMessages(target)),
  );
}

function feeding(end: End, routes: Routes): Risk[] {
  const feeders = feedersOf(end, routes).filter((each) => end.kind === "exchange" || keyOf(each) !== keyOf(end));
  if (feeders.length === 0) return [];
  const endangers = feeders.some(({ kind, name }) => kind === "exchange" || routes.loads.get(name)?.messages !== 0);
  return [{ what: `drop what is dead-lettered or held back by ${listOf(feeders.map(keyOf))}`, endangers }];
}

export function lossOfBinding(binding: BindingAddress, routes: Routes): Risk[] {
  const what = `stop routing messages from exchange ${binding.source} to ${keyOf(destinationOf(binding))}`;
  return [{ what }, ...feeding({ kind: "exchange", name: binding.source }, routes)];
}

/** `leaves` says whether a binding is removed in the same plan, and so first. */
export function lossOfQueue(
  name: string,
  routes: Routes,
  traffic: Traffic,
  leaves: (binding: BindingAddress) => boolean,
): Risk[] {
  const end: End = { kind: "queue", name };
  const { messages, consumers } = routes.loads.get(name) ?? {};
  const bindings = routes.bindings.filter((each) => keyOf(destinationOf(each)) === keyOf(end));
  const fed = feeding(end, routes);
  if (messages === 0 && consumers === 0 && traffic.recent === 0 && bindings.length + fed.length === 0) return [];
  const uses = [counted(consumers, "consumer"), counted(bindings.length, "binding"), publishesIn(traffic)];
  return [
    {
      what: `discard ${counted(messages, "message")} in ${name}`,
      cause: `it has ${uses.join(", ")}`,
      discards: messages !== 0,
      endangers: consumers !== 0 || traffic.ongoing || !bindings.every(leaves),
    },
    ...fed,
  ];
}

export function lossOfExchange(
  name: string,
  routes: Routes,
  traffic: Traffic,
  leaves: (binding: BindingAddress) => boolean,
): Risk[] {
  const end: End = { kind: "exchange", name };
  const isIt = (other: End) => keyOf(other) === keyOf(end);
  const bindings = routes.bindings.filter((each) => each.source === name || isIt(destinationOf(each)));
  const spills = spillsOf(routes).filter(({ from, to }) => isIt(from) || isIt(to));
  const alternates = spills.filter(({ from }) => from.kind === "exchange");
  const fed = feeding(end, routes);
  if (traffic.recent === 0 && bindings.length + spills.length + fed.length === 0) return [];
  const uses = [
    counted(bindings.length, "binding"),
    counted(alternates.length, "alternate route"),
    publishesIn(traffic),
  ];
  return [
    {
      what: `stop routing messages through exchange ${name}`,
      cause: `it has ${uses.join(", ")}`,
      endangers: !bindings.every(leaves),
    },
    ...fed,
  ];
}

function publishesIn({ recent }: Traffic): string {
  return `and was sent ${counted(recent, "message")} in the last hour`;
}
