// Imports a rank's module in such a way that a top-level await which nothing can resolve is noticed.
//
// A worker's event loop never empties while an `import()` is pending. So what is imported is a
// wrapper of the module and of a fuse, which throws after a while. That ends the import and leaves
// the module evaluating. If nothing else holds the event loop, the thread now ends, and is reported
// like any rank that awaits in vain. Otherwise a new wrapper takes over.

import { inlineModule } from "../core/inline_module.ts";
import { after } from "../core/timers.ts";
import { setup } from "../runtime/rank_state.ts";
import type { RankSetup } from "./protocol.ts";

type Exports = Record<string, unknown>;

const FIRST_FUSE_MS = 500;
const LONGEST_FUSE_MS = 30_000;
/** Long enough for an empty event loop to end. An error thrown meanwhile may go undescribed. */
const GAP_MS = 5;
const BLOWN = Symbol("blown");
/** The wrapper finds its functions under this global symbol: importing them would cost 2 ms. */
const HOOKS = "mpi4deno.loader";

let loading: string | undefined;
let loaded: Exports | undefined;
let defuse: (() => void) | undefined;

/** The modules that this thread is loading, and that the ranks above it were when they launched. */
export function modulesLoading(): string[] {
  const { loadingAbove = [] } = setup as Partial<RankSetup>;
  return loading ? [...loadingAbove, loading] : [];
}

/** For the wrapper to call, once the module has been evaluated. */
function onLoaded(exports: Exports): void {
  loaded = exports;
  defuse?.();
}

/** For the wrapper to await. */
function fuse(ms: number): Promise<void> | undefined {
  if (loaded) return;
  return new Promise((resolve, reject) => {
    const cancel = after(ms, () => reject(BLOWN));
    defuse = () => resolve(cancel());
  });
}

const quote = JSON.stringify;

function wrapper(url: string, attempt: number): string {
  const ms = Math.min(FIRST_FUSE_MS * 2 ** attempt, LONGEST_FUSE_MS);
  const hooks = `globalThis[Symbol.for(${quote(HOOKS)})]`;
  const herald = inlineModule(`import * as all from ${quote(url)}; ${hooks}.onLoaded(all);`);
  const fused = inlineModule(`await ${hooks}.fuse(${ms}); // ${attempt}`);
  return inlineModule(`import ${quote(herald)}; import ${quote(fused)};`);
}

export async function loadModule(url: string): Promise<Exports> {
  loading = url;
  Object.defineProperty(globalThis, Symbol.for(HOOKS), { value: { fuse, onLoaded } });
  try {
    for (let attempt = 0; !loaded; attempt++) {
      try {
        await import(wrapper(url, attempt));
      } catch (error) {
        // This fails in the same way, with no word of the wrapper.
        if (error !== BLOWN) return await import(url);
        await new Promise<void>((resolve) => {
          after(GAP_MS, defuse = resolve);
        });
      }
    }
    return loaded;
  } finally {
    loading = undefined;
    defuse?.();
  }
}
