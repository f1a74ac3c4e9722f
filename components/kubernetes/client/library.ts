/**
 * All that holdfast runs of the client library, imported as `#client`. The library is about a thousand modules, which
 * cost every step and every run of the program a second to load, so `npm run build` bundles this file.
 */
export {
  Exec,
  IsomorphicFetchHttpLibrary,
  KubeConfig,
  ListWatch,
  PortForward,
  RequestContext,
  Watch,
} from "@kubernetes/client-node";
export type { HttpMethod, V1Status } from "@kubernetes/client-node";
