import { SWITCH, TEXT } from "../kubernetes/annotations.ts";
import type { Kind } from "../kubernetes/kind.ts";
import { rabbitmqFormat } from "./format.ts";
import { BOOKKEEPING } from "./render/metadata.ts";
import type { RabbitmqManifest } from "./schema.ts";
import { PAUSE_LABEL } from "./switches.ts";

export const rabbitmqKind: Kind<RabbitmqManifest> = {
  ...rabbitmqFormat,
  type: "holdfast:rabbitmq:RabbitmqCluster",
  options: {
    "allow-restart": SWITCH,
    "allow-scale-down": SWITCH,
    "allow-version": TEXT,
    "disruption-budget": SWITCH,
    "grow-queues": SWITCH,
    "rotate-password": TEXT,
  },
  paused: ({ metadata }) => metadata.labels?.[PAUSE_LABEL] === "true",
  notExported: [PAUSE_LABEL, ...BOOKKEEPING],
  load: () => import("./behaviour.ts"),
};
