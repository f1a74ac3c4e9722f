import { execa } from "execa";

/** Runs `work` while holding a lock on a folder. The kernel frees the lock when its holder dies, however it dies. */
export async function withLock<T>(folder: string, work: () => Promise<T>, onWait?: () => void): Promise<T> {
  // Other systems have no flock(1). They only ever fill the cache, where a race wastes work and breaks nothing.
  if (process.platform !== "linux") return work();

  // `cat` starts once the lock is taken, echoes the line, and ends when this process closes its input.
  const holder = execa("flock", [folder, "cat"], { detached: true, buffer: false });
  const notice = setTimeout(() => onWait?.(), 1_000);
  try {
    holder.stdin.write("\n");
    await Promise.race([holder, new Promise((resolve) => holder.stdout.once("data", resolve))]);
    clearTimeout(notice);
    return await work();
  } finally {
    clearTimeout(notice);
    holder.stdin.end();
    await holder;
  }
}
