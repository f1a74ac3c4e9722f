import { defineConfig } from "rolldown";

export default defineConfig([
  {
    input: "components/kubernetes/client.ts",
    platform: "node",
    // Optional accelerators of the `ws` package.
    external: ["bufferutil", "utf-8-validate"],
    // The generated API classes are most of the library, and do nothing when they are loaded.
    treeshake: { moduleSideEffects: (id) => !id.includes("/client-node/dist/gen/") },
    output: { file: "dist/client.js", codeSplitting: false, minify: true, keepNames: true },
  },
  {
    // It goes into a ConfigMap for every schedule, and from there into Pulumi's state.
    input: "components/backup/runner/main.ts",
    platform: "node",
    treeshake: { moduleSideEffects: false },
    output: { file: "dist/backup-runner.js", codeSplitting: false, minify: true },
  },
]);
