import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";

const ROOMY = "8g";
const SLACK = 16 << 20;

/**
 * Makes `dir` a disk that can fill up: a tmpfs where mounting is allowed, and otherwise a limit on the size of files
 * that the ledger's writers may write. `fill` takes those writers as `{ pids, user }`.
 */
export function openDisk(dir, mayMount) {
  const isMounted = mayMount && spawnSync("mount", ["-t", "tmpfs", "-o", `size=${ROOMY}`, "tmpfs", dir]).status === 0;
  return isMounted ? tmpfs(dir) : fileSizeLimit();
}

function tmpfs(dir) {
  const filler = join(dir, "filler");
  const resize = (size) => execFileSync("mount", ["-o", `remount,size=${size}`, dir]);
  return {
    kind: "tmpfs",
    fill() {
      // Shrinking it first keeps the filler, which is held in memory, small.
      const { blocks, bfree, bsize } = statfsSync(dir);
      resize((blocks - bfree) * bsize + SLACK);
      try {
        appendFileSync(filler, Buffer.alloc(4 * SLACK));
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
    },
    free() {
      resize(ROOMY);
      rmSync(filler);
    },
    close: () => execFileSync("umount", ["--lazy", dir]),
  };
}

function fileSizeLimit() {
  let writers;
  const limit = (size) => {
    for (const pid of writers.pids) {
      // A process that has ended meanwhile needs no limit, so only a missing `prlimit` is an error.
      const { error } = spawnSync("prlimit", [`--pid=${pid}`, `--fsize=${size}:`], writers.user);
      if (error) throw error;
    }
  };
  return {
    kind: "file-size limit",
    fill(given) {
      writers = given;
      limit(0);
    },
    free: () => limit("unlimited"),
    close: () => undefined,
  };
}
