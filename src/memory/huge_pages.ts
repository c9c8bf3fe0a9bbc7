import { loadLibc, platform } from "../../ffi/libc.ts";

const SETTINGS = "/sys/kernel/mm/transparent_hugepage";
const USUAL_PAGE_BYTES = 2 * 2 ** 20;

/** Whether host chunks can be advised to use transparent huge pages. */
export interface HugePageStatus {
  available: boolean;
  /** Why not. */
  reason?: string;
  /** The kernel's mode, or "unknown" if it may not be read. Advice is given then all the same. */
  mode: string;
  pageBytes: number;
}

/** Deno guards /sys behind every permission at once. Asking first avoids a prompt. */
function maySeeSettings(): boolean {
  return (["read", "write", "net", "env", "sys", "run", "ffi"] as const)
    .every((name) => Deno.permissions.querySync({ name }).state === "granted");
}

function readSetting(name: string): string | undefined {
  try {
    return Deno.readTextFileSync(`${SETTINGS}/${name}`);
  } catch {
    return undefined;
  }
}

/** Interprets the kernel's files, as `read` gives them: undefined for one that cannot be read. */
export function statusFromSettings(read: (name: string) => string | undefined): HugePageStatus {
  const chosenIn = (name: string) => read(name)?.match(/\[(\w+)\]/)?.[1];
  const pageBytes = Number(read("hpage_pmd_size")) || USUAL_PAGE_BYTES;
  const own = chosenIn(`hugepages-${pageBytes / 1024}kB/enabled`) ?? "inherit";
  const mode = own === "inherit" ? chosenIn("enabled") ?? "unknown" : own;
  if (mode !== "never") return { available: true, mode, pageBytes };
  return { available: false, reason: `the mode in ${SETTINGS} is "never"`, mode, pageBytes };
}

function findStatus(): HugePageStatus {
  const status = statusFromSettings(maySeeSettings() ? readSetting : () => undefined);
  if (!platform.adviseHugePages) {
    return { ...status, available: false, reason: "transparent huge pages need Linux" };
  }
  const libc = loadLibc();
  return libc.library ? status : { ...status, available: false, reason: libc.reason };
}

let status: HugePageStatus | undefined;

/** What the system and the permissions allow, whatever `huge_pages` says. Never throws or prompts. */
export function hugePageStatus(): HugePageStatus {
  return status ??= findStatus();
}
