import { deepStrictEqual, equal, ok } from "node:assert/strict";
import { addressOf, hasLibc } from "../../../ffi/libc.ts";
import { MACOS } from "../../../ffi/platforms/macos.ts";

const { describeProcess } = MACOS.mpi!;
deepStrictEqual(describeProcess(30), { program: "/opt/homebrew/bin/prterun", parent: 20 });
deepStrictEqual(describeProcess(20), { program: "hydra_pmi_proxy", parent: 10 });
equal(describeProcess(31), undefined);

const scheduler = MACOS.openScheduler();
equal(scheduler.currentCore(), 5);
ok(scheduler.processTime() > 0);

const bytes = 2 ** 20 + 256;
const chunk = new Uint8Array(new SharedArrayBuffer(bytes, { maxByteLength: bytes })).fill(1);
ok(hasLibc());
MACOS.discardPages(addressOf(chunk), bytes);
ok(!chunk.includes(1));
