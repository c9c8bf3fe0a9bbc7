// The internals that tests use beside mod.ts. They import them from the bundle's
// internals.generated.js, which is made from this: the sources would be a second copy of the library.
import "../../src/values.ts";

export { addressOf } from "../../ffi/libc.ts";
export { download, PIECE_BYTES, upload } from "../../src/cuda/staging.ts";
export { currentDevice } from "../../src/device/device.ts";
export { locate } from "../../src/device/pointers.ts";
export { hasConcurrentManagedAccess } from "../../src/device/managed.ts";
export { requireRuntime } from "../../src/device/status.ts";
export { BackgroundTransfer } from "../../src/io/background.ts";
export { addressOfMemory, hostViewOf, retain } from "../../src/memory/memory.ts";
export { reclaimAll } from "../../src/memory/reclaim.ts";
export { selectionOf } from "../../src/memory/region.ts";
export { heap } from "../../src/runtime/heap.ts";
export { rankState } from "../../src/runtime/rank_state.ts";
export { runBlocking } from "../../src/runtime/steps.ts";
