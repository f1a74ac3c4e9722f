import { detach } from "../../kubernetes/objects/adoption.ts";
import type { Procedure } from "../../core/procedure.ts";
import { backUp } from "./steps/backup.ts";
import { cover, uncover } from "./steps/cover.ts";
import { connect } from "./steps/database.ts";
import { recreate } from "./steps/recreate.ts";
import { settle } from "./steps/settle.ts";

export { assess } from "./assess.ts";
export { health } from "./observe-health.ts";

export const procedures: Procedure[] = [detach, backUp, connect, cover, recreate, settle, uncover];
