export interface Mapping {
  start: number;
  end: number;
  advised: boolean;
  declined: boolean;
  residentBytes: number;
  hugeBytes: number;
}

/** The kernel's own report on the mappings that overlap a range. */
export function mappingsOver(address: number, bytes: number): Mapping[] {
  return Deno.readTextFileSync("/proc/self/smaps").split(/^(?=[0-9a-f]+-)/m).map((entry) => {
    const [start, end] = entry.split(/[- ]/, 2).map((hex) => parseInt(hex, 16));
    const size = (name: string) => 1024 * Number(entry.match(`\n${name}: +(\\d+)`)?.[1] ?? 0);
    return {
      start: start!,
      end: end!,
      advised: /^VmFlags:.* hg/m.test(entry),
      declined: /^VmFlags:.* nh/m.test(entry),
      residentBytes: size("Rss"),
      hugeBytes: size("AnonHugePages"),
    };
  }).filter(({ start, end }) => start < address + bytes && end > address);
}
