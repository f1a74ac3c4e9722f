import { mkdir, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { PAUSE_IMAGE } from "../install/images.ts";
import type { Installation } from "../install/index.ts";
import { run, writeScript } from "../programs.ts";
import { POD_RANGE } from "./addresses.ts";
import { daemon, waitFor } from "./supervise.ts";

export const RUNTIME_SOCKET = "/run/containerd/containerd.sock";

const POD_NETWORK = {
  cniVersion: "1.0.0",
  name: "pods",
  plugins: [
    {
      type: "bridge",
      bridge: "cni0",
      isGateway: true,
      hairpinMode: true,
      ipam: { type: "host-local", ranges: [[{ subnet: POD_RANGE }]], routes: [{ dst: "0.0.0.0/0" }] },
    },
  ],
};

/** Starts containerd, without cgroups, and loads the images into it. */
export async function startRuntime({ cniPlugins, imageArchives }: Installation): Promise<void> {
  await writeScript(resolve("crun-without-cgroups"), 'exec crun --cgroup-manager=disabled "$@"');
  await mkdir("cni");
  await writeFile("cni/pods.conflist", JSON.stringify(POD_NETWORK));
  await writeFile("containerd.toml", containerdConfig(cniPlugins));
  daemon("containerd", { config: "containerd.toml", "log-level": "warn" });

  const ctr = (...args: string[]) => run("ctr", ["--address", RUNTIME_SOCKET, "--namespace", "k8s.io", ...args]);
  await waitFor("containerd", () => ctr("version"));
  await Promise.all(imageArchives.map((archive) => ctr("images", "import", archive)));
}

function containerdConfig(cniPlugins: string): string {
  const quoted = (path: string) => JSON.stringify(resolve(path));
  return `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # It would create /opt/containerd.

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = ${quoted(cniPlugins)}
conf_dir = ${quoted("cni")}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = ${quoted("crun-without-cgroups")} }
`;
}
