/** Runs Google's Terraform provider in the sandbox's sealed network, and nowhere else. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client, credentials } from "@grpc/grpc-js";
import { decode, encode } from "@msgpack/msgpack";
import { memoize } from "es-toolkit/function";
import type { JsonObject } from "../../components/kubernetes/schema/values.ts";
import { ALLOYDB_PORT } from "../cluster/addresses.ts";
import { livePid, stateOf } from "../state.ts";
import { type Answer, blockOf, messages, type Packed } from "./protocol.ts";
import { forTerraform, propertiesOf } from "./shapes.ts";

const FAKE = `127.0.0.1:${ALLOYDB_PORT}`;
const ERROR = 1;

/** Whatever the stack says, it gets these: no project, and nothing that would have it ask Google who it is. */
const SETTINGS = {
  accessToken: "sandbox",
  alloydbCustomEndpoint: `http://${FAKE}/v1beta/`,
  universeDomain: "holdfast.invalid",
  pollInterval: "100ms",
};

export const pack = (value: unknown): Packed => ({ msgpack: encode(value) });
export const unpack = (value: Answer["state"]) =>
  value?.msgpack.length ? (decode(value.msgpack) as JsonObject | null) : null;
export const errorsIn = ({ diagnostics }: Answer) =>
  diagnostics.flatMap(({ severity, summary, detail }) =>
    severity === ERROR ? [summary, detail].filter(Boolean).join(": ") : [],
  );

export type Terraform = Awaited<ReturnType<typeof startTerraform>>;

async function launch(binary: string): Promise<string> {
  const sandbox = livePid(stateOf({}));
  if (sandbox === undefined) throw new Error("The sandbox's gcp plugin runs only while its sandbox does.");
  const folder = mkdtempSync(join(tmpdir(), "tf-"));
  const sealed = ["--target", String(sandbox), "--net", "setpriv", "--pdeathsig", "KILL", binary];
  const child = spawn("nsenter", sealed, {
    // It inherits no credential, project or proxy.
    env: {
      PATH: process.env.PATH,
      TMPDIR: folder,
      TF_PLUGIN_MAGIC_COOKIE: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
      PLUGIN_PROTOCOL_VERSIONS: "5",
      // It searches for credentials even when it has a token. The first ends the search; the second would redirect it.
      GOOGLE_APPLICATION_CREDENTIALS: join(folder, "none.json"),
      GCE_METADATA_HOST: FAKE,
    },
    // Its log holds passwords.
    stdio: ["ignore", "pipe", "ignore"],
  });
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const [line] = (await Promise.race([once(createInterface(child.stdout), "line"), once(child, "close")])) as [unknown];
  if (typeof line !== "string") throw new Error(`Google's provider ended as it started, with code ${String(line)}.`);
  return `unix:${line.split("|")[3]}`;
}

export async function startTerraform(binary: string) {
  const client = new Client(await launch(binary), credentials.createInsecure(), {
    "grpc.max_receive_message_length": -1,
  });

  function ask(method: string, request: object): Promise<Answer> {
    const serialise = (value: object) => Buffer.from(messages.lookupType(method).encode(value).finish());
    const parse = (bytes: Buffer) => messages.lookupType(`${method}Answer`).decode(bytes) as unknown as Answer;
    return new Promise((resolve, reject) => {
      client.makeUnaryRequest(`/tfplugin5.Provider/${method}`, serialise, parse, request, (error, answer) =>
        answer ? resolve(answer) : reject(error),
      );
    });
  }
  async function demand(method: string, request: object): Promise<Answer> {
    const answer = await ask(method, request);
    if (errorsIn(answer).length > 0) throw new Error(errorsIn(answer).join("\n"));
    return answer;
  }

  const { provider, resources } = await demand("GetSchema", {});
  await demand("Configure", { config: pack(forTerraform(propertiesOf(blockOf(provider)), SETTINGS)) });
  const resourceOf = memoize((token: string) => {
    const sort = /^gcp:alloydb\/(cluster|instance|user):/.exec(token)?.[1];
    if (!sort)
      throw new Error(`The sandbox's gcp plugin has AlloyDB's clusters, instances and users, and no ${token}.`);
    const type = `google_alloydb_${sort}`;
    return { type, properties: propertiesOf(blockOf(resources[type]!)) };
  });
  return { ask, demand, resourceOf };
}
