// Lets the host's compiler build a kernel's own source. The stand-in runs one block at a time, and
// its threads take turns from one __syncthreads to the next.
#pragma once
#define __shared__ static
#define __launch_bounds__(...)
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <type_traits>
#include <utility>

#include "host_launch.h"

static uint3 threadIdx, blockIdx;
static dim3 blockDim, gridDim;

namespace standIn {

constexpr unsigned MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 64 << 10, MAX_SHARED = 256 << 10;

static char* dynamicShared;
static void (*body)(void**);
static void** args;
static ucontext_t scheduler, threads[MAX_THREADS];
static unsigned running;
// The line of the barrier at which the running thread stopped, or 0 if it returned.
static int stoppedAt;

static char* map(size_t bytes, int protection) {
  return static_cast<char*>(mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

// Shared memory ends where an inaccessible span begins, so that running past it crashes.
static char* sharedMemoryEnd() {
  static char* const area = map(2 * MAX_SHARED, PROT_NONE);
  mprotect(area, MAX_SHARED, PROT_READ | PROT_WRITE);
  return area + MAX_SHARED;
}

static void select(unsigned thread) {
  running = thread;
  const unsigned row = thread / blockDim.x;
  threadIdx = {thread % blockDim.x, row % blockDim.y, row / blockDim.y};
}

static void threadMain() {
  body(args);
  stoppedAt = 0;
}

inline void barrier(int line) {
  stoppedAt = line;
  swapcontext(&threads[running], &scheduler);
}

static bool runWithBarriers(unsigned count) {
  static char* const stacks = map(MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE);
  bool returned[MAX_THREADS] = {};
  for (unsigned i = 0; i < count; i++) {
    getcontext(&threads[i]);
    threads[i].uc_stack = {.ss_sp = stacks + i * STACK_BYTES, .ss_size = STACK_BYTES};
    threads[i].uc_link = &scheduler;
    makecontext(&threads[i], threadMain, 0);
  }
  // The order turns round each time, so that a missing barrier shows whichever way data flows.
  for (bool backwards = true;; backwards = !backwards) {
    int barrierLine = 0;
    for (unsigned turn = 0; turn < count; turn++) {
      select(backwards ? count - 1 - turn : turn);
      if (returned[running]) continue;
      swapcontext(&scheduler, &threads[running]);
      if (stoppedAt == 0) returned[running] = true;
      else if (barrierLine != 0 && stoppedAt != barrierLine) return false;
      else barrierLine = stoppedAt;
    }
    if (barrierLine == 0) return true;
  }
}

static bool runGrid(const HostLaunch& launch) {
  gridDim = launch.grid;
  blockDim = launch.block;
  args = launch.args;
  dynamicShared = sharedMemoryEnd() - (launch.sharedBytes + 15) / 16 * 16;
  const unsigned count = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned z = 0; z < gridDim.z; z++) {
    for (unsigned y = 0; y < gridDim.y; y++) {
      for (unsigned x = 0; x < gridDim.x; x++) {
        blockIdx = {x, y, z};
        memset(dynamicShared, 0xa5, launch.sharedBytes);
        if (launch.hasBarriers && !runWithBarriers(count)) return false;
        for (unsigned i = count; !launch.hasBarriers && i-- > 0;) {
          select(i);
          body(args);
        }
      }
    }
  }
  return true;
}

template <typename... P, size_t... I>
void callWith(void (*kernel)(P...), void** values, std::index_sequence<I...>) {
  kernel(*static_cast<P*>(values[I])...);
}

template <auto KERNEL, typename... P>
HostKernel describe(void (*)(P...)) {
  static const HostParameter parameters[] = {{sizeof(P), std::is_pointer_v<P>}..., {}};
  return {sizeof...(P), parameters, [](const HostLaunch& launch) {
            body = [](void** values) { callWith(KERNEL, values, std::index_sequence_for<P...>()); };
            return runGrid(launch);
          }};
}

}  // namespace standIn

#define __syncthreads() standIn::barrier(__LINE__)
#define STAND_IN_KERNEL(NAME) \
  extern "C" const HostKernel standInKernel_##NAME = standIn::describe<NAME>(NAME);
