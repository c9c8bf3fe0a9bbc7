// Allocations. Addresses are never reused, and each ends at an inaccessible page.
#pragma once
#include <sys/mman.h>
#include <unistd.h>

#include "calls.h"

namespace {

// Addresses come from the first span. Device memory is backed at the same place in the second.
constexpr size_t SPAN = size_t(1) << 38;
constexpr int POISON = 0xa5;

struct Allocation {
  size_t bytes;
  cudaMemoryType type;
  int device;
};

struct Heap {
  char* base = static_cast<char*>(
      mmap(nullptr, 2 * SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t used = 0, liveBytes = 0;
  std::map<const char*, Allocation> live;
};

Heap& heap() { return immortal<Heap>(); }

size_t roundUp(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

// True also for memory that has been freed.
bool isCudaAddress(const void* address) {
  return uintptr_t(address) - uintptr_t(heap().base) < SPAN;
}

const Allocation* allocationOf(const void* address, size_t bytes = 1) {
  const char* first = static_cast<const char*>(address);
  auto entry = heap().live.upper_bound(first);
  if (entry == heap().live.begin()) return nullptr;
  --entry;
  return first + bytes <= entry->first + entry->second.bytes ? &entry->second : nullptr;
}

char* backingOf(const void* address, const Allocation* allocation) {
  const bool apart = allocation && allocation->type == cudaMemoryTypeDevice;
  return const_cast<char*>(static_cast<const char*>(address)) + (apart ? SPAN : 0);
}

// Without concurrent access, managed memory is open only to the device while a kernel is pending.
void guardManaged(bool deviceAtWork = false) {
  if (settings().concurrentManaged) return;
  const int access = deviceAtWork || !world().pendingKernels ? PROT_READ | PROT_WRITE : PROT_NONE;
  for (const auto& [address, allocation] : heap().live) {
    if (allocation.type != cudaMemoryTypeManaged) continue;
    const size_t before = uintptr_t(address) % getpagesize();
    mprotect(const_cast<char*>(address) - before, before + allocation.bytes, access);
  }
}

cudaError_t allocate(void** out, size_t bytes, cudaMemoryType type) {
  if (bytes == 0) return cudaErrorInvalidValue;
  if (bytes > settings().capacity - heap().liveBytes) return cudaErrorMemoryAllocation;
  const size_t page = getpagesize(), mapped = roundUp(bytes, page);
  const Allocation allocation = {bytes, type, thisThread.device};
  char* first = heap().base + heap().used;
  heap().used += mapped + page;
  char* backing = backingOf(first, &allocation);
  if (mprotect(backing, mapped, PROT_READ | PROT_WRITE) != 0) return cudaErrorMemoryAllocation;
  memset(backing, POISON, mapped);
  char* address = first + mapped - roundUp(bytes, 256);
  heap().live[address] = allocation;
  heap().liveBytes += bytes;
  count("live allocations");
  guardManaged();
  *out = address;
  return cudaSuccess;
}

cudaError_t release(void* address, bool pinned) {
  const auto entry = heap().live.find(static_cast<char*>(address));
  if (entry == heap().live.end() || (entry->second.type == cudaMemoryTypeHost) != pinned) {
    return cudaErrorInvalidValue;
  }
  const size_t page = getpagesize();
  char* first = backingOf(address, &entry->second) - uintptr_t(address) % page;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  mmap(first, roundUp(entry->second.bytes, page), PROT_NONE, flags, -1, 0);
  heap().liveBytes -= entry->second.bytes;
  heap().live.erase(entry);
  count("live allocations", -1);
  return cudaSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** out, size_t bytes) {
  return call(__func__, [&] { return allocate(out, bytes, cudaMemoryTypeDevice); });
}

cudaError_t cudaMallocManaged(void** out, size_t bytes, unsigned flags) {
  return call(__func__, [&] {
    if (flags != cudaMemAttachGlobal) return cudaErrorInvalidValue;
    return allocate(out, bytes, cudaMemoryTypeManaged);
  });
}

cudaError_t cudaHostAlloc(void** out, size_t bytes, unsigned flags) {
  return call(__func__, [&] {
    if (flags & ~(cudaHostAllocPortable | cudaHostAllocMapped)) return cudaErrorInvalidValue;
    return allocate(out, bytes, cudaMemoryTypeHost);
  });
}

cudaError_t cudaFree(void* address) {
  return call(__func__, [&] { return release(address, false); });
}

cudaError_t cudaFreeHost(void* address) {
  return call(__func__, [&] { return release(address, true); });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* out, const void* address) {
  // Ranks that queued for the lock would drown what the benchmark of small calls measures.
  const bool canSucceed = thisThread.hasContext && !thisThread.injection.error && !world().sticky;
  if (canSucceed && address && !isCudaAddress(address)) {
    thisThread.hostChecks++;
    *out = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, const_cast<void*>(address)};
    return cudaSuccess;
  }
  return call(__func__, [&] {
    if (!address) return cudaErrorInvalidValue;
    const Allocation* found = allocationOf(address);
    *out = {};
    out->type = found ? found->type : cudaMemoryTypeUnregistered;
    out->device = found ? found->device : cudaInvalidDeviceId;
    if (found) out->devicePointer = const_cast<void*>(address);
    if (out->type != cudaMemoryTypeDevice) out->hostPointer = const_cast<void*>(address);
    return cudaSuccess;
  });
}
}
