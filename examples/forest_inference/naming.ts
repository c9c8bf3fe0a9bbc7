// The readers throw only what is wrong and what to do. This adds which file it was.

const SYSTEM_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file or directory; check the path",
  EISDIR: "it is a directory; pass a file",
};

/** Runs `work`, and starts the message of any error with "Cannot <action>: ". */
export function naming<T>(action: string, work: () => T): T {
  try {
    return work();
  } catch (cause) {
    const { code = "", message } = cause as Error & { code?: string };
    throw new Error(`Cannot ${action}: ${SYSTEM_ERRORS[code] ?? message}`, { cause });
  }
}
