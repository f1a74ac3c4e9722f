// Stands in for pulumi-resource-gcp by putting each of the engine's calls to Google's Terraform provider. It does not
// claim to accept secrets, so the engine passes plain values and marks the outputs again.
import plugin from "@pulumi/pulumi/proto/plugin_pb.js";
import providerGrpc from "@pulumi/pulumi/proto/provider_grpc_pb.js";
import provider from "@pulumi/pulumi/proto/provider_pb.js";
import { omit, pick } from "es-toolkit/object";
import empty from "google-protobuf/google/protobuf/empty_pb.js";
import struct from "google-protobuf/google/protobuf/struct_pb.js";
import type { JsonObject } from "../../components/kubernetes/schema/values.ts";
import { servePlugin } from "../stand-ins/plugin.ts";
import * as shapes from "./shapes.ts";
import { errorsIn, pack, startTerraform, type Terraform, unpack } from "./terraform.ts";

const [binary = "", version = ""] = process.argv.slice(2);
let terraform: Terraform;

const read = (value: struct.Struct | undefined): JsonObject => value?.toJavaScript() ?? {};

function resourceIn(request: { getType(): string }) {
  const { type, properties } = terraform.resourceOf(request.getType());
  const write = (value: JsonObject) =>
    struct.Struct.fromJavaScript(shapes.withSecretsMarked(properties, value) as Record<string, struct.JavaScriptValue>);
  return {
    type,
    properties,
    write,
    outputsOf: (state: JsonObject) => write(omit(shapes.forPulumi(properties, state), ["id"])),
    stateOf: (id: string, outputs: struct.Struct | undefined) =>
      shapes.forTerraform(properties, { ...read(outputs), id }),
  };
}

async function plan(request: provider.CreateRequest | provider.DiffRequest | provider.UpdateRequest) {
  const resource = resourceIn(request);
  const { type, properties } = resource;
  let inputs: JsonObject;
  let prior: JsonObject | null = null;
  if (request instanceof provider.CreateRequest) inputs = read(request.getProperties());
  else {
    // The engine has put back the old inputs. Like the official plugin, this keeps the value in the state.
    const ignored = request.getIgnorechangesList();
    inputs = { ...omit(read(request.getNews()), ignored), ...pick(read(request.getOlds()), ignored) };
    prior = resource.stateOf(request.getId(), request.getOlds());
  }
  const config = shapes.forTerraform(properties, inputs);
  const change = { type, prior: pack(prior), config: pack(config) };
  const { state, replaces, memo } = await terraform.demand("PlanResourceChange", {
    ...change,
    next: pack(shapes.proposal(properties, config, prior)),
  });

  async function apply(isPreview: boolean) {
    const result = unpack(
      isPreview ? state : (await terraform.demand("ApplyResourceChange", { ...change, next: state, memo })).state,
    )!;
    return { id: isPreview ? "" : String(result.id), outputs: resource.outputsOf(result) };
  }
  const forced = replaces.map(({ steps }) => shapes.pulumiKey(steps[0]!.attribute)).filter((key) => key !== "id");
  const changed = shapes.changedKeys(
    shapes.forPulumi(properties, prior ?? {}),
    shapes.forPulumi(properties, unpack(state)!),
    inputs,
  );
  return { apply, forced, changed: [...new Set([...changed, ...forced])] };
}

servePlugin(providerGrpc.ResourceProviderService, {
  getPluginInfo: async () => new plugin.PluginInfo().setVersion(version),

  async configure() {
    terraform = await startTerraform(binary);
    return new provider.ConfigureResponse().setSupportspreview(true);
  },

  async check(request: provider.CheckRequest) {
    const { type, properties, write } = resourceIn(request);
    const inputs = read(request.getNews());
    const answer = await terraform.ask("ValidateResourceTypeConfig", {
      type,
      config: pack(shapes.forTerraform(properties, inputs)),
    });
    const lacking = shapes
      .unknownArguments(properties, inputs)
      .map((key) => `The sandbox's build of Google's provider has no ${key}.`);
    const failures = [...lacking, ...errorsIn(answer)].map((reason) => new provider.CheckFailure().setReason(reason));
    return new provider.CheckResponse().setInputs(write(inputs)).setFailuresList(failures);
  },

  async diff(request: provider.DiffRequest) {
    const { changed, forced } = await plan(request);
    const { DIFF_NONE, DIFF_SOME } = provider.DiffResponse.DiffChanges;
    const { UPDATE, UPDATE_REPLACE } = provider.PropertyDiff.Kind;
    const response = new provider.DiffResponse().setChanges(changed.length > 0 ? DIFF_SOME : DIFF_NONE);
    for (const key of changed)
      response
        .getDetaileddiffMap()
        .set(key, new provider.PropertyDiff().setKind(forced.includes(key) ? UPDATE_REPLACE : UPDATE));
    return response.setHasdetaileddiff(true).setDiffsList(changed).setReplacesList(forced);
  },

  async create(request: provider.CreateRequest) {
    const { id, outputs } = await (await plan(request)).apply(request.getPreview());
    return new provider.CreateResponse().setId(id).setProperties(outputs);
  },

  async update(request: provider.UpdateRequest) {
    return new provider.UpdateResponse().setProperties(
      (await (await plan(request)).apply(request.getPreview())).outputs,
    );
  },

  async read(request: provider.ReadRequest) {
    const { type, properties, write, outputsOf, stateOf } = resourceIn(request);
    const id = request.getId();
    const isImport = Object.keys(read(request.getProperties())).length === 0;
    const prior = isImport
      ? (await terraform.demand("ImportResourceState", { type, id })).imported[0]?.state
      : pack(stateOf(id, request.getProperties()));
    const state = unpack((await terraform.demand("ReadResource", { type, prior })).state);
    // No id tells the engine that it is gone.
    if (!state) return new provider.ReadResponse();
    const live = shapes.forPulumi(properties, state);
    const inputs = isImport
      ? shapes.inputsOfImport(properties, live)
      : (shapes.inputsOfRefresh(read(request.getInputs()), live) as JsonObject);
    return new provider.ReadResponse().setId(String(state.id)).setProperties(outputsOf(state)).setInputs(write(inputs));
  },

  async delete(request: provider.DeleteRequest) {
    const { type, stateOf } = resourceIn(request);
    const prior = pack(stateOf(request.getId(), request.getProperties()));
    await terraform.demand("ApplyResourceChange", { type, prior, next: pack(null), config: pack(null) });
    return new empty.Empty();
  },
});
