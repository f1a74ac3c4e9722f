// Stands in for pulumi-resource-command, for `local.Command` alone. It does not claim to accept secrets, so the engine
// passes plain values and marks as secret each output whose input was.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { credentials } from "@grpc/grpc-js";
import engineGrpc from "@pulumi/pulumi/proto/engine_grpc_pb.js";
import engine from "@pulumi/pulumi/proto/engine_pb.js";
import plugin from "@pulumi/pulumi/proto/plugin_pb.js";
import providerGrpc from "@pulumi/pulumi/proto/provider_grpc_pb.js";
import provider from "@pulumi/pulumi/proto/provider_pb.js";
import empty from "google-protobuf/google/protobuf/empty_pb.js";
import struct from "google-protobuf/google/protobuf/struct_pb.js";
import { killChildren } from "./children.ts";
import { CHANNEL_OPTIONS, engineAddress, servePlugin } from "./plugin.ts";
import { type CommandInputs, type Output, runScript } from "./script.ts";

const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const UNKNOWN_OUTPUT: Output = { stdout: UNKNOWN, stderr: UNKNOWN };
const NO_OUTPUT: Output = { stdout: "", stderr: "" };

const engineClient = new engineGrpc.EngineClient(engineAddress, credentials.createInsecure(), CHANNEL_OPTIONS);

const fieldsOf = (value: struct.Struct | undefined) => value?.toJavaScript() ?? {};
const inputsOf = (value: struct.Struct | undefined) => fieldsOf(value) as CommandInputs;
const stateOf = (inputs: CommandInputs, output: Output) => struct.Struct.fromJavaScript({ ...inputs, ...output });

function outputOf(state: struct.Struct | undefined): Output {
  const { stdout = "", stderr = "" } = fieldsOf(state) as Partial<Output>;
  return { stdout, stderr };
}

/** Without a script nothing runs, and the previous output stands. Lines reach the engine in order, before the result. */
async function run(
  script: string | undefined,
  inputs: CommandInputs,
  { urn, previous, abandoned }: { urn: string; previous: Output; abandoned: AbortSignal },
): Promise<Output> {
  if (script === undefined) return previous;
  let sent = Promise.resolve();
  const log = (line: string) => {
    const status = new engine.LogRequest().setSeverity(engine.LogSeverity.INFO).setEphemeral(true);
    sent = sent.then(() => new Promise((done) => engineClient.log(status.setUrn(urn).setMessage(line), () => done())));
  };
  return runScript(script, inputs, { previous, log, abandoned }).finally(() => sent);
}

async function check(request: provider.CheckRequest): Promise<provider.CheckResponse> {
  const inputs = fieldsOf(request.getNews());
  const unsupported =
    request.getType() === "command:local:Command"
      ? ["assetPaths", "archivePaths"].find((field) => field in inputs)
      : request.getType();
  if (unsupported) {
    throw new Error(`The sandbox's stand-in for the command provider has no ${unsupported}. Install Pulumi to use it.`);
  }
  return new provider.CheckResponse().setInputs(request.getNews());
}

/** The engine has already put the old value back for each ignored change. */
async function diff(request: provider.DiffRequest): Promise<provider.DiffResponse> {
  const [olds, news] = [fieldsOf(request.getOldInputs()), fieldsOf(request.getNews())];
  const changed = Object.keys({ ...olds, ...news }).filter((field) => !isDeepStrictEqual(olds[field], news[field]));
  const { DIFF_NONE, DIFF_SOME } = provider.DiffResponse.DiffChanges;
  const response = new provider.DiffResponse()
    .setChanges(changed.length > 0 ? DIFF_SOME : DIFF_NONE)
    .setDiffsList(changed)
    .setReplacesList(changed.filter((field) => field === "triggers"))
    .setHasdetaileddiff(true);
  for (const field of changed) {
    const change = field in olds ? (field in news ? "UPDATE" : "DELETE") : "ADD";
    const kind = provider.PropertyDiff.Kind[field === "triggers" ? (`${change}_REPLACE` as const) : change];
    response.getDetaileddiffMap().set(field, new provider.PropertyDiff().setKind(kind));
  }
  return response;
}

async function create(request: provider.CreateRequest, abandoned: AbortSignal): Promise<provider.CreateResponse> {
  const inputs = inputsOf(request.getProperties());
  if (request.getPreview()) return new provider.CreateResponse().setProperties(stateOf(inputs, UNKNOWN_OUTPUT));
  const output = await run(inputs.create, inputs, { urn: request.getUrn(), previous: NO_OUTPUT, abandoned });
  const id = request.getName() + randomBytes(4).toString("hex");
  return new provider.CreateResponse().setId(id).setProperties(stateOf(inputs, output));
}

async function update(request: provider.UpdateRequest, abandoned: AbortSignal): Promise<provider.UpdateResponse> {
  const inputs = inputsOf(request.getNews());
  const context = { urn: request.getUrn(), previous: outputOf(request.getOlds()), abandoned };
  const output = request.getPreview() ? UNKNOWN_OUTPUT : await run(inputs.update ?? inputs.create, inputs, context);
  return new provider.UpdateResponse().setProperties(stateOf(inputs, output));
}

async function remove(request: provider.DeleteRequest, abandoned: AbortSignal): Promise<empty.Empty> {
  const state = request.getProperties();
  const inputs = inputsOf(state);
  await run(inputs.delete, inputs, { urn: request.getUrn(), previous: outputOf(state), abandoned });
  return new empty.Empty();
}

servePlugin(providerGrpc.ResourceProviderService, {
  check,
  diff,
  create,
  update,
  delete: remove,
  read: async (request: provider.ReadRequest) =>
    new provider.ReadResponse()
      .setId(request.getId())
      .setProperties(request.getProperties())
      .setInputs(request.getInputs()),
  async cancel() {
    killChildren();
    return new empty.Empty();
  },
  configure: async () => new provider.ConfigureResponse().setSupportspreview(true),
  getPluginInfo: async () => new plugin.PluginInfo().setVersion("1.2.1"),
});
