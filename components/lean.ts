/**
 * Preloaded with `--import holdfast/lean`, it keeps Pulumi's SDK from doing at every start what only a program that
 * serialises functions or exports traces needs. If the SDK moves one of these files, its line here stops having an effect.
 */
import { createRequire, Module } from "node:module";
import { dirname, join } from "node:path";
import { once } from "es-toolkit/function";

interface TraceApi {
  trace: { getTracer(name: string): { startSpan(name: string): unknown } };
}

const require = createRequire(import.meta.url);
const sdk = dirname(require.resolve("@pulumi/pulumi"));

/** Loads `file` only when something other than `given` is asked of it. */
function defer(file: string, given: Record<string | symbol, unknown> = {}): void {
  const load = once(() => {
    delete require.cache[file];
    return require(file) as typeof given;
  });
  const exports = new Proxy(given, { get: (_target, key) => (key in given ? given[key] : load()[key]) });
  require.cache[file] ??= Object.assign(new Module(file), { filename: file, loaded: true, exports });
}

// The TypeScript compiler.
defer(join(sdk, "typescript-shim.js"));
// The debugger, under which Node compiles everything afresh.
defer(join(sdk, "runtime/closure/v8Hooks.js"), { __esModule: true, isInitializedAsync: async () => {} });
// Source maps, which it would apply to the stack trace that it takes for each promise. Node keeps TypeScript's lines.
defer(join(sdk, "../../source-map-support/register.js"));
// The exporters of traces. Without one a span records nothing.
if (!process.argv.some((argument) => argument.startsWith("--tracing"))) {
  const api = () => createRequire(join(sdk, "index.js"))("@opentelemetry/api") as TraceApi;
  const newSpan = (name: string) => api().trace.getTracer("nodejs-runtime").startSpan(name);
  defer(join(sdk, "cmd/run/tracing.js"), { __esModule: true, newSpan });
}
