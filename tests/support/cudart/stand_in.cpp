// A stand-in for libcudart, for testing without a GPU. It takes every liberty that CUDA's
// documentation allows, so that code which relies on luck fails:
//
// - Device addresses cannot be read or written by the host. New and freed memory is poisoned.
// - A stream runs only as far as somebody waits for it, or by a step for every third poll.
// - Freeing waits for nothing, and PTX is compiled no sooner than it has to be.
// - With STAND_IN_CONCURRENT_MANAGED=0, as on Windows, the host cannot touch managed memory while
//   any kernel is pending.
// - Kernels are their own source, compiled for the host (host_kernel.h).
//
// It defines the functions that the real headers declare, so the compiler checks every prototype.
// One translation unit keeps the build to a few seconds.
#include "calls.h"
#include "memory.h"
#include "modules.h"
#include "streams.h"

extern "C" {

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = settings().runtimeVersion;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = settings().driverVersion;
  return cudaSuccess;
}

const char* cudaGetErrorName(cudaError_t error) { return errorName(error); }

const char* cudaGetErrorString(cudaError_t) { return "reported by the stand-in"; }

cudaError_t cudaGetLastError() {
  std::lock_guard lock(world().mutex);
  return world().sticky ? world().sticky.load() : std::exchange(thisThread.lastError, cudaSuccess);
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call(__func__, [&] {
    *count = settings().devices;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call(__func__, [&] {
    if (!isDevice(device)) return cudaErrorInvalidDevice;
    thisThread.device = device;
    thisThread.hasContext = true;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return call(__func__, [&] {
    if (!isDevice(device)) return cudaErrorInvalidDevice;
    if (attribute == cudaDevAttrMaxSharedMemoryPerBlock) *value = DEFAULT_SHARED;
    else if (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin) *value = OPT_IN_SHARED[device];
    else if (attribute == cudaDevAttrConcurrentManagedAccess) *value = settings().concurrentManaged;
    else return cudaErrorInvalidValue;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return call(__func__, [&] {
    if (!isDevice(device) || !isDevice(peer)) return cudaErrorInvalidDevice;
    *can = device != peer && settings().peers;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return call(__func__, [&] {
    if (flags != 0) return cudaErrorInvalidValue;
    if (!isDevice(peer) || peer == thisThread.device) return cudaErrorInvalidDevice;
    if (!settings().peers) return cudaErrorPeerAccessUnsupported;
    const bool already = std::exchange(world().reaches[thisThread.device][peer], true);
    return already ? cudaErrorPeerAccessAlreadyEnabled : cudaSuccess;
  });
}

// What follows is for the tests: see control.ts.

double standInCount(const char* name, int thisThreadOnly) {
  std::lock_guard lock(world().mutex);
  count("cudaPointerGetAttributes", thisThread.hostChecks);
  count("calls", std::exchange(thisThread.hostChecks, 0));
  return (thisThreadOnly ? thisThread.counts : world().counts)[name];
}

void standInFail(const char* name, int skipped, int error) {
  thisThread.injection = {name, skipped, cudaError_t(error)};
  thisThread.failedCall = "";
}

// Where the bytes at an address really are, for a mock of a library that takes device pointers.
void* standInBacking(const void* address) {
  std::lock_guard lock(world().mutex);
  return backingOf(address, isCudaAddress(address) ? allocationOf(address) : nullptr);
}

const char* standInFailedCall() { return thisThread.failedCall; }
}
