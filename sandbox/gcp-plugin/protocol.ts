/** The messages of Terraform's plugin protocol 5 that the stand-in uses. Only the field numbers go over the wire. */
import protobuf from "protobufjs";

export const messages = protobuf.parse(`
  syntax = "proto3";
  message Packed { bytes msgpack = 1; }
  message PathStep { string attribute = 1; }
  message Path { repeated PathStep steps = 1; }
  message Diagnostic { int32 severity = 1; string summary = 2; string detail = 3; }
  message Attribute { string name = 1; string type = 2; bool required = 4; bool optional = 5; bool computed = 6; bool sensitive = 7; }
  message Nested { string name = 1; Block block = 2; int32 maxItems = 5; }
  message Block { repeated Attribute attributes = 2; repeated Nested blocks = 3; }
  message Schema { Block block = 2; }
  message Imported { Packed state = 2; }

  message GetSchema {}
  message GetSchemaAnswer { bytes provider = 1; map<string, bytes> resources = 2; repeated Diagnostic diagnostics = 4; }
  message Configure { Packed config = 2; }
  message ConfigureAnswer { repeated Diagnostic diagnostics = 1; }
  message ValidateResourceTypeConfig { string type = 1; Packed config = 2; }
  message ValidateResourceTypeConfigAnswer { repeated Diagnostic diagnostics = 1; }
  message PlanResourceChange { string type = 1; Packed prior = 2; Packed next = 3; Packed config = 4; }
  message PlanResourceChangeAnswer { Packed state = 1; repeated Path replaces = 2; bytes memo = 3; repeated Diagnostic diagnostics = 4; }
  message ApplyResourceChange { string type = 1; Packed prior = 2; Packed next = 3; Packed config = 4; bytes memo = 5; }
  message ApplyResourceChangeAnswer { Packed state = 1; repeated Diagnostic diagnostics = 3; }
  message ReadResource { string type = 1; Packed prior = 2; }
  message ReadResourceAnswer { Packed state = 1; repeated Diagnostic diagnostics = 2; }
  message ImportResourceState { string type = 1; string id = 2; }
  message ImportResourceStateAnswer { repeated Imported imported = 1; repeated Diagnostic diagnostics = 2; }
`).root;

export interface Packed {
  msgpack: Uint8Array;
}

export interface Block {
  attributes: {
    name: string;
    type: string;
    required: boolean;
    optional: boolean;
    computed: boolean;
    sensitive: boolean;
  }[];
  blocks: { name: string; block: Block; maxItems: number }[];
}

/** The fields of every answer. Each method fills its own. */
export interface Answer {
  diagnostics: { severity: number; summary: string; detail: string }[];
  state?: Packed | null;
  replaces: { steps: { attribute: string }[] }[];
  memo: Uint8Array;
  imported: { state: Packed }[];
  /** Left encoded, since all the schemas together are 6 MB. */
  provider: Uint8Array;
  resources: Record<string, Uint8Array>;
}

export function blockOf(schema: Uint8Array): Block {
  return (messages.lookupType("Schema").decode(schema) as unknown as { block: Block }).block;
}
