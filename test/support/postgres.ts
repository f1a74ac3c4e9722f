import { randomInt } from "node:crypto";
import { chown, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { postgresFolder } from "./packages.ts";
import { eventually } from "./project.ts";

const NOBODY = { uid: 65_534, gid: 65_534, cwd: "/" };

/** Debian's PostgreSQL, on loopback, with a folder of its own. */
export async function startPostgres(): Promise<{ url: string; stop(): Promise<void> }> {
  const [bin, folder, port] = [
    postgresFolder()!,
    await mkdtemp(join(tmpdir(), "holdfast-postgres-")),
    randomInt(20_000, 30_000),
  ];
  await chown(folder, NOBODY.uid, NOBODY.gid);
  await execa(join(bin, "initdb"), ["--no-sync", "--auth=trust", "--username=holdfast", folder], NOBODY);
  const server = execa(join(bin, "postgres"), ["-D", folder, "-p", String(port), "-k", folder, "-h", "127.0.0.1"], {
    ...NOBODY,
    reject: false,
  });
  await eventually(() => execa(join(bin, "pg_isready"), ["-h", "127.0.0.1", "-p", String(port)]));
  return {
    url: `postgres://holdfast:not-for-logs@127.0.0.1:${port}/postgres?sslmode=disable`,
    async stop() {
      server.kill("SIGINT");
      await server;
      await rm(folder, { recursive: true });
    },
  };
}
