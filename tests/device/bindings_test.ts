import { assert, assertEquals, assertMatch } from "@std/assert";
import { CUDA, CUDART_SYMBOLS, DRIVER_SYMBOLS, STRUCT_BYTES } from "../../ffi/cudart.ts";
import { cudartCandidates } from "../../ffi/cudart_search.ts";
import { buildShared, NO_STAND_IN, standInEnv } from "../support/cudart/build.ts";
import { NO_TOOLKIT, REAL_LIBCUDART } from "../support/cudart/toolkit.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, runScript, succeeded, tempDir } from "../support/subprocess.ts";

testUnless(NO_STAND_IN, "every binding resolves in the real libcudart", () => {
  const { symbols } = Deno.dlopen(REAL_LIBCUDART!, CUDART_SYMBOLS);
  assertEquals(Object.keys(CUDART_SYMBOLS).filter((name) => !symbols[name]), []);
});

testUnless(NO_STAND_IN, "the bindings, constants and layouts are those of the real headers", () => {
  const shapes = { i32: "i", u32: "i", u64: "l", usize: "l", buffer: "p", pointer: "p" };
  const signatures = Object.entries({ ...CUDART_SYMBOLS, ...DRIVER_SYMBOLS }).map(([name, it]) => {
    const shape = [it.result, ...it.parameters].map((type) => shapes[type] ?? "d").join("");
    return `matches(${name}, "${shape}")`;
  });
  const facts = [
    ...signatures,
    ...Object.entries(CUDA).map(([name, value]) => `${name} == ${value}`),
    ...Object.entries(STRUCT_BYTES).map(([name, bytes]) => `sizeof(${name}) <= ${bytes}`),
    "offsetof(cudaPointerAttributes, type) == 0 && offsetof(cudaPointerAttributes, device) == 4",
    "offsetof(cudaFuncAttributes, sharedSizeBytes) == 0",
    "offsetof(cudaFuncAttributes, maxThreadsPerBlock) == 24",
    "int(CU_JIT_ERROR_LOG_BUFFER) == cudaJitErrorLogBuffer",
    "int(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) == cudaJitErrorLogBufferSizeBytes",
    "int(CUDA_ERROR_NOT_FOUND) == cudaErrorSymbolNotFound",
  ];
  const source = `
    #include <cuda.h>
    #include <cuda_runtime_api.h>
    #include <cstddef>
    #include <type_traits>
    template <typename T> constexpr bool fits(char shape) {
      if (shape == 'd') return std::is_same_v<T, dim3>;
      return shape == 'p' ? std::is_pointer_v<T> : sizeof(T) == (shape == 'i' ? 4 : 8);
    }
    template <typename R, typename... P> constexpr bool matches(R (*)(P...), const char* shape) {
      return fits<R>(*shape++) && (fits<P>(*shape++) && ...) && !*shape;
    }
    ${facts.map((fact) => `static_assert(${fact});`).join("\n")}`;
  return buildShared("headers", source, ["-w"]).then(() => {});
});

async function statusWith(env: Record<string, string>, flags = ["-A"]) {
  const script = repoPath("tests/device/programs/status.ts");
  const { status, error } = JSON.parse(
    succeeded(await runScript(script, [], { env, flags })).stdout,
  );
  assertEquals(error?.includes(status.reason), status.available ? undefined : true);
  return status;
}

Deno.test("cuda.status() names a missing permission or library, and never prompts", async () => {
  assertMatch((await statusWith({}, ["--allow-read"])).reason, /--allow-ffi/);
  const status = await statusWith({ MPI4DENO_LIBCUDART: "/missing/libcudart.so" });
  assertMatch(status.reason, /not found; tried \/missing\/libcudart.so.*MPI4DENO_LIBCUDART/);
  assertEquals([status.available, status.deviceCount], [false, 0]);
});

testUnless(NO_TOOLKIT, "cuda.status() reads the real libcudart's answer", async () => {
  const status = await statusWith({
    MPI4DENO_LIBCUDART: REAL_LIBCUDART!,
    CUDA_VISIBLE_DEVICES: "",
  });
  assertMatch(status.reason, /driver|no CUDA device/);
  assert(status.runtimeVersion >= 12000);
});

testUnless(
  NO_STAND_IN,
  "cuda.status() tells a missing driver, an old one and no device apart",
  async () => {
    const env = await standInEnv();
    assertEquals(await statusWith(env), { available: true, runtimeVersion: 13000, deviceCount: 2 });
    const cases = [
      [{ STAND_IN_DRIVER_VERSION: "0" }, /no NVIDIA driver/],
      [{ STAND_IN_DRIVER_VERSION: "12040" }, /supports CUDA 12.4, too old .* CUDA 13.0/],
      [{ STAND_IN_RUNTIME_VERSION: "11080" }, /is CUDA 11.8; 12 or 13/],
      [{ CUDA_VISIBLE_DEVICES: "" }, /no CUDA device/],
    ] as const;
    for (const [change, reason] of cases) {
      assertMatch((await statusWith({ ...env, ...change })).reason, reason);
    }
  },
);

/** A library that is the stand-in, except for the functions that `source` defines. */
function standInWith(env: Record<string, string>, name: string, source: string): Promise<string> {
  const flags = ["-Wl,--no-as-needed", env.MPI4DENO_LIBCUDART];
  return buildShared(name, `#include <dlfcn.h>\nextern "C" {${source}}`, flags);
}

testUnless(NO_STAND_IN, "libcudart 12 is used if the driver is too old for 13", async () => {
  using directory = tempDir();
  const env = await standInEnv(),
    versions = { STAND_IN_RUNTIME_VERSION: "12080", STAND_IN_DRIVER_VERSION: "12080" };
  const thirteen = await standInWith(
    env,
    "too-new",
    `
    int cudaRuntimeGetVersion(int* version) { return *version = 13000, 0; }
    int cudaGetDeviceCount(int*) { return 35; }`,
  );
  Deno.symlinkSync(thirteen, `${directory.path}/libcudart.so.13`);
  Deno.symlinkSync(env.MPI4DENO_LIBCUDART, `${directory.path}/libcudart.so.12`);
  const status = await statusWith({
    ...env,
    ...versions,
    MPI4DENO_LIBCUDART: "",
    LD_LIBRARY_PATH: directory.path,
  });
  assertEquals(status, { available: true, runtimeVersion: 12080, deviceCount: 2 });
});

testUnless(NO_STAND_IN, "a timeout holds while a rank waits for its stream", async () => {
  const env = await standInEnv();
  const MPI4DENO_LIBCUDART = await standInWith(
    env,
    "busy",
    `
    static volatile bool busy;
    void setBusy(bool now) { busy = now; }
    #define QUERY(f) int f(void* p) { return busy ? 600 : ((int (*)(void*)) dlsym(RTLD_NEXT, #f))(p); }
    QUERY(cudaStreamQuery) QUERY(cudaEventQuery)`,
  );
  const script = repoPath("tests/device/programs/busy_stream.ts");
  succeeded(await runScript(script, [], { env: { ...env, MPI4DENO_LIBCUDART } }));
});

testUnless(NO_STAND_IN, "the process does not exit while a rank is inside libcudart", async () => {
  const env = await standInEnv();
  // As CUDA does, it registers its exit handler when it is first used.
  const MPI4DENO_LIBCUDART = await standInWith(
    env,
    "slow",
    `
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    static volatile bool entered, inside;
    bool hasBeenEntered() { return entered; }
    static void tearDown() {
      usleep(20000);
      puts(inside ? "torn down during a call" : "torn down");
    }
    int cudaSetDevice(int) {
      static int once = atexit(tearDown);
      return once;
    }
    int cudaStreamSynchronize(void*) {
      entered = inside = true;
      usleep(200000);
      return inside = false;
    }`,
  );
  const script = repoPath("tests/device/programs/exit_during_call.ts");
  for (const [how, expected] of [["uncaught", 1], ["exit", 7]] as const) {
    const { code, stdout } = await runScript(script, [how], {
      env: { ...env, MPI4DENO_LIBCUDART },
    });
    assertEquals([code, stdout], [expected, "torn down\n"], how);
  }
});

Deno.test("the runtime is looked for by each system's names, 13 before 12", () => {
  const root = "C:\\CUDA\\v13.0", env = (name) => name === "CUDA_PATH" ? root : undefined;
  assertEquals(cudartCandidates("windows", env).slice(0, 6), [
    "cudart64_13.dll",
    "cudart64_12.dll",
    `${root}\\bin\\x64\\cudart64_13.dll`,
    `${root}\\bin\\x64\\cudart64_12.dll`,
    `${root}\\bin\\cudart64_13.dll`,
    `${root}\\bin\\cudart64_12.dll`,
  ]);
  assertEquals(cudartCandidates("linux", () => undefined).slice(0, 3), [
    "libcudart.so.13",
    "libcudart.so.12",
    "/usr/local/cuda/lib64/libcudart.so.13",
  ]);
  assertEquals(cudartCandidates("windows", () => "mine.dll"), ["mine.dll"]);
});
