// What every call goes through: the lock, the counters, and real or injected errors.
#pragma once
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace {

constexpr int MAX_DEVICES = 2;
constexpr int DEFAULT_SHARED = 48 << 10;
// Those of compute capabilities 8.0 and 8.6.
constexpr int OPT_IN_SHARED[MAX_DEVICES] = {163 << 10, 99 << 10};

long numberFrom(const char* variable, long otherwise) {
  const char* text = getenv(variable);
  return text ? atol(text) : otherwise;
}

// As with CUDA, an empty list hides every device. Only the length of the list is looked at.
int visibleDevices() {
  const char* list = getenv("CUDA_VISIBLE_DEVICES");
  return !list || strchr(list, ',') ? MAX_DEVICES : *list != 0;
}

struct Settings {
  int runtimeVersion = numberFrom("STAND_IN_RUNTIME_VERSION", 13000);
  int driverVersion = numberFrom("STAND_IN_DRIVER_VERSION", runtimeVersion);
  size_t capacity = numberFrom("STAND_IN_CAPACITY", 8L << 30);
  bool peers = numberFrom("STAND_IN_PEER_ACCESS", 1);
  bool concurrentManaged = numberFrom("STAND_IN_CONCURRENT_MANAGED", 1);
  bool compiles = !numberFrom("CUDA_DISABLE_PTX_JIT", 0);
  int devices = visibleDevices();
};

const Settings& settings() {
  static const Settings read;
  return read;
}

bool isDevice(int device) { return device >= 0 && device < settings().devices; }

using Counts = std::map<std::string, double, std::less<>>;

struct World {
  std::mutex mutex;
  Counts counts;
  int pendingKernels = 0;
  std::atomic<cudaError_t> sticky = cudaSuccess;
  bool reaches[MAX_DEVICES][MAX_DEVICES] = {};
};

// Shared state is never destroyed: a rank's thread may still be running when the process exits.
template <typename T>
T& immortal() {
  static T& instance = *new T;
  return instance;
}

World& world() { return immortal<World>(); }

struct Injection {
  std::string name;
  int skipped = 0;
  cudaError_t error = cudaSuccess;
};

thread_local struct {
  int device = 0;
  bool hasContext = false;
  cudaError_t lastError = cudaSuccess;
  Counts counts;
  Injection injection;
  const char* failedCall = "";
  // Checks of host pointers, which take no lock. They are counted when the thread next asks.
  double hostChecks = 0;
} thisThread;

void count(const char* name, double amount = 1) {
  world().counts[name] += amount;
  thisThread.counts[name] += amount;
}

const char* errorName(int error) {
#define NAME(ERROR) \
  if (error == ERROR) return #ERROR;
  NAME(cudaSuccess) NAME(cudaErrorInvalidValue) NAME(cudaErrorMemoryAllocation)
  NAME(cudaErrorInvalidConfiguration) NAME(cudaErrorInsufficientDriver) NAME(cudaErrorNoDevice)
  NAME(cudaErrorInvalidDevice) NAME(cudaErrorInvalidPtx) NAME(cudaErrorUnsupportedPtxVersion)
  NAME(cudaErrorJitCompilationDisabled) NAME(cudaErrorInvalidResourceHandle)
  NAME(cudaErrorIllegalAddress) NAME(cudaErrorLaunchFailure) NAME(cudaErrorUnknown)
  NAME(cudaErrorCallRequiresNewerDriver) NAME(cudaErrorNoKernelImageForDevice)
#undef NAME
  return "unrecognized error code";
}

cudaError_t injected(const char* name) {
  Injection& injection = thisThread.injection;
  if (!injection.error || (injection.name != "*" && injection.name != name)) return cudaSuccess;
  if (injection.skipped-- > 0) return cudaSuccess;
  thisThread.failedCall = name;
  const cudaError_t error = std::exchange(injection.error, cudaSuccess);
  if (error == cudaErrorIllegalAddress || error == cudaErrorLaunchFailure) world().sticky = error;
  return error;
}

template <typename Body>
cudaError_t call(const char* name, Body body) {
  std::lock_guard lock(world().mutex);
  count(name);
  count("calls");
  cudaError_t error = world().sticky;
  if (settings().driverVersion / 1000 < settings().runtimeVersion / 1000) {
    error = cudaErrorInsufficientDriver;
  } else if (settings().devices == 0) {
    error = cudaErrorNoDevice;
  }
  if (!error) error = injected(name);
  if (!error) error = body();
  if (world().sticky) error = world().sticky;
  if (error && error != cudaErrorNotReady) thisThread.lastError = error;
  return error;
}

}  // namespace
