// Makes each CUDA call fail in turn on one rank. Every rank must be told, and nothing may leak.
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { cuda, launch, Memory, MpiError, MpiRequest, Pool, Region } from "../../../mod.ts";
import { PTX } from "../../device/kernels/samples_ptx_generated.ts";
import * as standIn from "../../support/cudart/control.ts";
import { assertAll, asserting, assertNothingLeaks, filled, queueUpdate } from "./ranks.ts";

const OPTIONS = { ranks: 2, memoryAllocKinds: "cuda", timeout: 30_000 };
const LENGTH = 40_000;

const CALLS = {
  allreduce: (comm, data) => comm.allreduce(data, "sum", { into: data }),
  iallreduce: (comm, data) => comm.iallreduce(data, "sum", { into: data }).wait(),
  iallgatherv: (comm, data) => comm.iallgatherv(data).wait().data.free(),
  stagedAllreduce: (comm, data) =>
    comm.allreduce(comm.rank === 0 ? new Float32Array(LENGTH) : data, "sum", { into: data }),
  smallMessage: (comm, data) => comm.sendrecv(data.subarray(0, 4), 1 - comm.rank, data),
  regionMessage(comm, data) {
    const column = (offset) => Region.strided(data, { offset, count: [4], strides: [8] });
    comm.sendrecv(column(0), 1 - comm.rank, column(1));
  },
  largeMessages(comm, data) {
    const host = new Float32Array(LENGTH), peer = 1 - comm.rank;
    MpiRequest.waitAll([comm.isend(data, peer), comm.irecv(host)]);
    MpiRequest.waitAll([comm.isend(host, peer), comm.irecv(data)]);
  },
};

/** Leaves each rank's error in `messages`, where the launcher can read it even if the job stops. */
function recording(comm, messages, action) {
  try {
    action();
    comm.barrier();
  } catch (error) {
    const slot = new Uint8Array(messages, 1024 * comm.rank, 1024);
    slot.set(new TextEncoder().encode(`${error.code}: ${error.message}`).subarray(0, 1024));
    return error;
  }
}

async function errorsOf(messages) {
  const read = () =>
    [0, 1024].map((start) =>
      new TextDecoder().decode(new Uint8Array(messages, start, 1024).slice())
    );
  for (let tries = 0; tries < 1000 && read().some((text) => text[0] === "\0"); tries++) {
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  return read();
}

async function assertBothTold(failure, messages, call) {
  assertEquals([failure.code, failure.rank], ["CUDA", 1], failure.message);
  const [bystander, victim] = await errorsOf(messages);
  assert(bystander.startsWith("ABORTED") && victim.startsWith("CUDA: Cannot "), bystander + victim);
  for (const text of [failure.message, bystander, victim]) {
    assertStringIncludes(text, `${call} returned cudaErrorUnknown`);
  }
}

/** Everything that a rank does only once, as well as the rest. */
export default function firstUse(comm, call, messages) {
  if (comm.rank === 1) standIn.failCall(call);
  const error = recording(comm, messages, () => {
    const kernel = cuda.loadKernel(PTX, "reverse");
    const values = Memory.alloc(Int32Array, 1, { kind: "cuda:managed" });
    kernel.launch({ grid: 1, block: 64, sharedBytes: 50_000, args: [values, Int32Array.of(1)] });
    const data = filled(LENGTH, 1);
    for (const each of Object.values(CALLS)) each(comm, data);
    data.free();
    Memory.emptyCache();
  });
  if (error) throw error;
}

/** The rank catches its error, which must not leave the other waiting. */
export function failNth(comm, name, skipped, error, messages) {
  using data = filled(LENGTH, 1);
  queueUpdate(data, 1, 1);
  if (comm.rank === 1) standIn.failCall("*", error, skipped);
  recording(comm, messages, () => CALLS[name](comm, data));
  const failed = standIn.failedCall();
  standIn.failCall("*", 0);
  return failed;
}

export function worksAndHoldsNothing(comm) {
  {
    using device = asserting(comm, "cuda:device"), data = filled(LENGTH, 2);
    assertAll(device.allreduce(data, "sum", { into: data }), 4);
  }
  Memory.emptyCache();
  assertEquals(standIn.threadCount("live allocations"), 0);
}

/** Rank 0 leaves a call while rank 1's kernel, which writes to rank 0's buffer, is still queued. */
export function leaveEarly(comm, flags) {
  cuda.setDevice(0);
  const data = filled(LENGTH, 1), request = comm.iallreduce(data, "sum", { into: data });
  if (comm.rank === 1) {
    for (
      const before = standIn.threadCount("launches");
      standIn.threadCount("launches") === before;
    ) {
      request.test();
    }
    Atomics.store(flags, 0, 1);
    Atomics.wait(flags, 1, 0, 20_000);
    return;
  }
  while (Atomics.load(flags, 0) === 0) request.test();
  Deno.exit(1);
}

async function checkFirstUses(calls) {
  for (const call of calls) {
    const messages = new SharedArrayBuffer(2048);
    const failing = () => launch(import.meta.url, { ...OPTIONS, args: [call, messages] });
    await assertBothTold(await assertRejects(failing, MpiError, undefined, call), messages, call);
    await assertNothingLeaks(call);
  }
}

async function checkEveryStep() {
  await using pool = await Pool.start(import.meta.url, OPTIONS);
  await pool.run("worksAndHoldsNothing");
  for (const name of Object.keys(CALLS)) {
    for (let skipped = 0, ended = false; !ended; skipped++) {
      const messages = new SharedArrayBuffer(2048);
      await pool.run("failNth", [name, skipped, standIn.UNKNOWN_ERROR, messages]).then(
        ([, failed]) => {
          assertEquals([failed, skipped > 2], ["", true], `${name} went on`);
          ended = true;
        },
        (failure) =>
          assertBothTold(failure, messages, /cuda\w+(?= returned)/.exec(failure.message)),
      );
    }
    await pool.run("worksAndHoldsNothing");
  }
}

async function checkLeavingEarly() {
  const flags = new Int32Array(new SharedArrayBuffer(8));
  const pool = await Pool.start(import.meta.url, OPTIONS);
  await assertRejects(() => pool.run("leaveEarly", [flags]), MpiError, "Rank 0");
  while (standIn.processCount("cudaStreamDestroy") < 2) {
    await new Promise((go) => setTimeout(go, 5));
  }
  Atomics.store(flags, 1, 1);
  Atomics.notify(flags, 1);
  await pool.close();
  // A kernel that ran after its target was freed would have crashed the process by now.
  await assertNothingLeaks("leaving early");
}

/** A kernel follows a pointer to host memory. The rank catches the error, but the job must end. */
export function fault(comm, messages) {
  recording(comm, messages, () => {
    if (comm.rank === 0) return;
    using host = Memory.alloc(Float32Array, 1);
    queueUpdate(Memory.wrap(host.pointer, Float32Array, 1), 1, 1);
    cuda.synchronize();
  });
}

async function checkStickyError() {
  const messages = new SharedArrayBuffer(2048);
  await using pool = await Pool.start(import.meta.url, OPTIONS);
  const { code, message } = await assertRejects(() => pool.run("fault", [messages]), MpiError);
  assertEquals(code, "CUDA");
  for (const text of [message, ...await errorsOf(messages)]) {
    assertStringIncludes(text, "cudaErrorIllegalAddress");
    assertStringIncludes(text, "until the process restarts");
  }
}

if (import.meta.main) {
  if (Deno.args.length > 0) await checkFirstUses(Deno.args);
  else {
    await checkLeavingEarly();
    await checkEveryStep();
    await assertNothingLeaks("every step");
    await checkStickyError();
  }
}
