// Work that must be over before a rank's function counts as having returned.

const hooks: (() => void)[] = [];

/** Registers work for the end of every call that returns. If it throws, the rank fails. */
export function onCallEnd(finish: () => void): void {
  hooks.push(finish);
}

export function endCallHooks(): void {
  for (const finish of hooks) finish();
}
