import { pick } from "es-toolkit/object";
import type { Restore } from "../../../../core/backups.ts";
import { HoldfastError } from "../../../../core/findings.ts";
import { alloyDb, ID, idIn, locationIn, memberNamed } from "../../../alloydb/api.ts";
import type { RestoreRequest } from "../../schedule.ts";
import { takeOptions } from "../restoring.ts";
import { backupIn } from "./driver.ts";

export async function planRestore(request: RestoreRequest, source: string): Promise<Restore> {
  takeOptions(request, "into");
  const { backup, into = backup.name, around, schedule } = request;
  if (!ID.test(into))
    throw new HoldfastError(
      '--into needs a cluster id: at most 63 lower-case letters, digits and "-", with a letter first.',
    );
  const api = alloyDb(around.config);
  const target = `${locationIn(source)}/clusters/${into}`;
  if (await api.get(target))
    throw new HoldfastError(`${target} exists, and a restore overwrites nothing. Give a new name with --into.`);
  const model = (await api.get(source)) ?? memberNamed(source, around.all)?.body;
  if (!model) {
    throw new HoldfastError(
      `${source} is gone, so its network is unknown. Add an AlloyDBCluster whose restoreBackupSource is ${backupIn(source, backup.name)}.`,
    );
  }
  const body = {
    clusterId: into,
    cluster: pick(model, ["networkConfig", "encryptionConfig"]),
    backupSource: { backupName: backupIn(source, backup.name) },
  };
  return {
    plan: [
      `Makes the new cluster ${target}, with the network and the encryption key of ${idIn(source)}. Google bills for it.`,
      "It has no instance yet. No existing cluster is changed.",
    ],
    async run({ did, waiting }) {
      const operation = await api.send("POST", `${locationIn(source)}/clusters:restore`, {}, body);
      waiting(`Google is restoring ${into}`);
      await api.finish(operation).finally(() => waiting(undefined));
      did(`made cluster ${into}`);
      return `To use it, save the output of \`holdfast export --from ${target} -n ${schedule.config.namespace}\`, run \`holdfast adopt\`, and add a PRIMARY instance.`;
    },
  };
}
