import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { HoldfastError } from "../../components/core/findings.ts";
import { LOCAL } from "../../components/core/names.ts";
import { connectionOf } from "../../components/environment/clusters.ts";
import { loadSettings } from "../../components/environment/load.ts";
import { connect } from "../../components/kubernetes/client/connect.ts";
import type { Connection } from "../../components/kubernetes/client/connection.ts";
import { exportFrom, exportManifests } from "../commands/export.ts";
import { enterEnvironment } from "./enter.ts";
import type { Flags } from "./flags.ts";
import { toYamlDocument } from "./offline.ts";
import { EXIT, plain } from "./output.ts";

interface ExportFlags extends Flags {
  context?: string;
  from?: string;
  namespace?: string;
  out?: string;
}

export async function exportCommand(name: string | undefined, flags: ExportFlags): Promise<number> {
  const { root, namespace, out, from } = flags;
  const manifests =
    from === undefined
      ? await exportManifests(await connect(await sourceOf(name, flags)), namespace)
      : await fromCloud(from, name, flags);
  if (manifests.length === 0) {
    throw new HoldfastError(
      from !== undefined
        ? `There is nothing to export in ${from}.`
        : `There is no operator's resource to export${namespace ? ` in the namespace ${namespace}` : ""}.`,
    );
  }
  if (out === undefined) {
    process.stdout.write(manifests.map(toYamlDocument).join(""));
    return EXIT.done;
  }

  const files = manifests.map((manifest) => {
    const { kind, metadata } = manifest;
    return {
      manifest,
      path: resolve(root, out, join(metadata.namespace ?? "", `${kind.toLowerCase()}-${metadata.name}.yaml`)),
    };
  });
  const taken = files.find(({ path }) => existsSync(path));
  if (taken)
    throw new HoldfastError(`${taken.path} exists, so nothing was written. Remove it, or choose another folder.`);
  for (const { manifest, path } of files) {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, toYamlDocument(manifest), { flag: "wx" });
    console.log(plain(path));
  }
  return EXIT.done;
}

async function fromCloud(place: string, name: string | undefined, { root, context, namespace }: ExportFlags) {
  if (context !== undefined) throw new HoldfastError("Give --from or --context, but not both.");
  if (name !== undefined) await enterEnvironment(root, name);
  const config = name === undefined ? {} : (await loadSettings(root, name)).config;
  return exportFrom(place, { config, namespace, leftOut: (why) => console.error(plain(why)) });
}

async function sourceOf(name: string | undefined, { root, context }: ExportFlags): Promise<Connection> {
  if (context !== undefined && name === undefined) return { context };
  if (context !== undefined || name === undefined) {
    throw new HoldfastError("Say which cluster to read: name an environment, or give --context, but not both.");
  }
  await enterEnvironment(root, name);
  return connectionOf({ root, settings: await loadSettings(root, name) }, LOCAL);
}
