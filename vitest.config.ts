import { join } from "node:path";
import { defineConfig } from "vitest/config";

const MINUTE = 60_000;
const inSandbox = (name: string) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 15 * MINUTE, hookTimeout: 10 * MINUTE },
});

export default defineConfig({
  test: {
    // Tests on a cluster spend most of their time waiting for pods, so two files at once suit two cores.
    maxWorkers: 2,
    projects: [
      {
        // The examples import the package by its name.
        resolve: { alias: { holdfast: join(import.meta.dirname, "components/index.ts") } },
        test: { name: "unit", include: ["test/unit/**/*.test.ts"], testTimeout: 30_000 },
      },
      inSandbox("cluster"),
      inSandbox("losses"),
      inSandbox("long"),
      inSandbox("reference"),
      inSandbox("install"),
      inSandbox("soak"),
    ],
  },
});
