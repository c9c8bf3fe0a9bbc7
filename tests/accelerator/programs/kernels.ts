// Users' kernels, on whichever loader the CUDA version selects.
import { assertEquals, assertMatch, assertThrows } from "@std/assert";
import { cuda } from "../../../src/cuda/cuda.ts";
import { MpiError } from "../../../src/core/errors.ts";
import { Memory } from "../../../src/memory/memory.ts";
import { PTX } from "../../device/kernels/samples_ptx_generated.ts";
import { runEach } from "../../gpu/each.ts";
import { counted, ON_STAND_IN, processCount } from "../../support/cudart/control.ts";

const int = (value: number) => Int32Array.of(value);
const onDevice = (length: number) => Memory.alloc(Int32Array, length, { kind: "cuda:device" });
const reverse = cuda.loadKernel(PTX, "reverse");

function checkArguments() {
  const kernel = cuda.loadKernel(PTX, "scaleAndAdd");
  for (const kind of ["cuda:device", "cuda:host", "cuda:managed"] as const) {
    using values = Memory.alloc(Float32Array, 4, { kind }).copyFrom(Float32Array.of(1, 2, 3, 4));
    const scale = Float32Array.of(0, 10).subarray(1);
    const args = [values.subarray(1), int(2), scale, Float64Array.of(0.5)];
    kernel.launch({ grid: 1, block: 32, args });
    scale[0] = NaN;
    assertEquals(values.toArray(), Float32Array.of(1, 20.5, 30.5, 4), kind);
  }
  using out = onDevice(3);
  cuda.loadKernel(PTX, "writeRange")
    .launch({ grid: 1, block: 1, args: [out, Int32Array.of(5, -2, 3)] });
  assertEquals(out.toArray(), Int32Array.of(5, 3, 1));
}

function checkDimensions() {
  const [grid, block] = [[2, 3, 4], [5, 6, 7]];
  let expected = [0];
  for (const size of [...block, ...grid].reverse()) {
    expected = expected.flatMap((high) => Array.from({ length: size }, (_, i) => high * 10 + i));
  }
  using out = onDevice(expected.length);
  cuda.loadKernel(PTX, "writeIndices").launch({ grid, block, args: [out] });
  assertEquals(out.toArray(), Int32Array.from(expected));
}

function reverseThrough(sharedBytes: number, kernel = reverse) {
  const count = sharedBytes / 4;
  const input = Int32Array.from({ length: count }, (_, i) => i * 100);
  using values = onDevice(count).copyFrom(input);
  kernel.launch({ grid: 1, block: 64, sharedBytes, args: [values, int(count)] });
  assertEquals(values.toArray(), input.toReversed().map((value, i) => value + 63 - i % 64));
}

function checkSharedMemory(device: number) {
  cuda.setDevice(device);
  const { defaultBytes, optInBytes } = reverse.sharedMemory;
  assertEquals(defaultBytes, 48 * 1024 - 256);
  const withinDefault = () => reverseThrough(defaultBytes);
  const beyondDefault = () => {
    reverseThrough(defaultBytes + 4);
    reverseThrough(optInBytes, cuda.loadKernel(PTX, "reverse"));
    reverseThrough(1024);
    reverseThrough(optInBytes);
  };
  if (ON_STAND_IN) {
    assertEquals(optInBytes, [163, 99][device]! * 1024 - 256);
    assertEquals(counted(["opt-ins", "carveouts"], withinDefault), [0, 0]);
    assertEquals(counted(["opt-ins", "carveout percent"], beyondDefault), [1, 100]);
  } else {
    withinDefault();
    beyondDefault();
  }
  const { message } = assertThrows(() => reverseThrough(optInBytes + 4), RangeError);
  assertMatch(message, new RegExp(`${optInBytes + 4}.* ${optInBytes};`));
}

function checkLoadErrors() {
  const modules = ON_STAND_IN && processCount("live modules");
  const unknown = assertThrows(() => cuda.loadKernel(`${PTX}\n`, "reversed"), MpiError);
  assertMatch(unknown.message, /"reversed".*scaleAndAdd, writeIndices, reverse/);
  const broken = assertThrows(() => cuda.loadKernel(PTX.replace("}", ""), "reverse"), MpiError);
  assertEquals(broken.code, "CUDA");
  assertMatch(
    broken.message,
    /^Cannot load kernel reverse: .*compiler's log is:\nptxas .*line \d+/,
  );
  const tooNew = PTX.replace(".version 7.0", ".version 99.0");
  assertThrows(() => cuda.loadKernel(tooNew, "reverse"), MpiError, "Unsupported .version");
  assertThrows(() => cuda.loadKernel(new Uint8Array(1) as never, "reverse"), TypeError, "the PTX");
  assertThrows(() => cuda.loadKernel(PTX, ""), TypeError, "the name");
  assertEquals(ON_STAND_IN && processCount("live modules"), modules);
}

function checkLaunchErrors() {
  using values = onDevice(64);
  using host = Memory.alloc(Int32Array, 64);
  const freed = onDevice(1);
  freed.free();
  const cases = [
    [{ grid: 0 }, RangeError, "grid is 0"],
    [{ grid: [1, 65536] }, RangeError, "grid[1] is 65536"],
    [{ grid: [1, 1, 1, 1] }, RangeError, "4 dimensions"],
    [{ block: "64" }, TypeError, 'block is "64"'],
    [{ block: [64, 32] }, RangeError, "2048 threads"],
    [{ sharedBytes: -1 }, RangeError, "sharedBytes is -1"],
    [{ sharedMem: 4 }, TypeError, '"sharedMem"; use sharedBytes'],
    [{ args: undefined }, TypeError, "args is undefined"],
    [{ args: [values] }, TypeError, "has 2 parameters"],
    [{ args: [values, 64] }, TypeError, "args[1] is 64"],
    [{ args: [values, Float64Array.of(64)] }, TypeError, "8 bytes, and the parameter has 4"],
    [{ args: [new Int32Array(2), int(2)] }, TypeError, "of 2 elements"],
    [{ args: [host, int(64)] }, MpiError, "mpi:alloc_mem memory"],
    [{ args: [freed, int(1)] }, MpiError, "freed"],
  ] as const;
  for (const [change, type, text] of cases) {
    const options = { grid: 1, block: 64, sharedBytes: 256, args: [values, int(64)], ...change };
    assertThrows(() => reverse.launch(options as never), type, text);
  }
  reverseThrough(256);
}

function checkEachDevice() {
  for (let device = 0; device < cuda.status().deviceCount; device++) checkSharedMemory(device);
}

await runEach({
  checkArguments,
  checkDimensions,
  checkLoadErrors,
  checkLaunchErrors,
  checkEachDevice,
});
