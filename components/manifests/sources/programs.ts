/** Runs kustomize, helm and sops. */
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { redact } from "../../core/sensitive.ts";
import { LIMITS } from "../limits.ts";
import { fileProblem, type Problem } from "../problems.ts";

const HOMES = {
  kustomize: "https://kubectl.docs.kubernetes.io/installation/kustomize/",
  helm: "https://helm.sh/docs/intro/install/",
  sops: "https://getsops.io/docs/#download",
};
const SHOWN_LENGTH = 1_000;

export type Program = keyof typeof HOMES;

export interface Run {
  program: Program;
  args: string[];
  /** What it is run for. */
  file: string;
  /** Its whole environment, beside the PATH. */
  env?: NodeJS.ProcessEnv;
  stdin?: string;
  /** Gives a problem for what it said as it failed. */
  explain(said: string): Problem;
}

export function run({ program, args, file, env, stdin = "", explain }: Run): Promise<string | Problem> {
  // A start-up snapshot, from which `validate` runs, can neither hold this module nor import one.
  const { execFile } = process.getBuiltinModule("node:child_process");
  const options = {
    env: { PATH: process.env.PATH, SystemRoot: process.env.SystemRoot, ...env },
    timeout: LIMITS.buildSeconds * 1_000,
    maxBuffer: LIMITS.buildMiB * 1024 * 1024,
    killSignal: "SIGKILL" as const,
  };
  const problemOf = ({ code, killed }: { code?: unknown; killed?: boolean }, stderr: string) => {
    if (code === "ENOENT")
      return fileProblem(file, `This needs ${program}, which is not on the PATH.`, `Install it: ${HOMES[program]}`);
    const limit =
      code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER" ? `${LIMITS.buildMiB} MiB` : killed && `${LIMITS.buildSeconds} s`;
    if (limit) return fileProblem(file, `${program} passed the limit of ${limit}.`, "Run it by hand to see why.");
    const said = redact(stderr.replaceAll(/^(# Warning|Use --debug).*$/gm, ""));
    return explain(
      said
        .replaceAll(/\s+/g, " ")
        .trim()
        .replace(/^Error: /, "")
        .slice(0, SHOWN_LENGTH) || String(code),
    );
  };
  return new Promise((resolve) => {
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve(error ? problemOf(error, stderr) : stdout),
    );
    child.stdin!.on("error", () => {}).end(stdin);
  });
}

/** No secret is ever written to it. */
export async function inScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "holdfast-build-")));
  return work(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

/** The text of each document that a build has printed. */
export function documentsIn(output: string): string[] {
  return output.split(/^---[ \t]*\r?$/m).filter((text) => text.trim());
}
