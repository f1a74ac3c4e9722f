/** What a node's pod says about its server, whichever manifest or operator made it. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { contextPathOf, DATA_PATH } from "./names.ts";
import { serverIn } from "./stateful-set.ts";

/** The startup probe says which port, scheme and context path that very pod serves on. */
export function listenerIn(pod: V1PodSpec | undefined): { port: number; prefix: string; tls: boolean } {
  const server = serverIn(pod);
  const probe = server?.startupProbe?.httpGet;
  const port = Number(server?.ports?.find((each) => each.name === probe?.port)?.containerPort ?? probe?.port ?? 8111);
  return { port, prefix: contextPathOf(probe?.path), tls: probe?.scheme === "HTTPS" };
}

/** The data directory's mount, and the claim behind it. */
export function dataIn(pod: V1PodSpec | undefined) {
  const server = serverIn(pod);
  const path = server?.env?.find(({ name }) => name === DATA_PATH)?.value;
  const mount = server?.volumeMounts?.find(({ mountPath }) => mountPath === path);
  const claim = pod?.volumes?.find(({ name }) => name === mount?.name)?.persistentVolumeClaim?.claimName;
  return mount && claim !== undefined ? { mount, claim } : undefined;
}
