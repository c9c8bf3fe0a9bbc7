// Streams, events and copies.
#pragma once
#include <deque>
#include <functional>
#include <memory>
#include <set>

#include "memory.h"

namespace {

struct Queue {
  std::deque<std::function<void()>> steps;
  size_t done = 0, polls = 0;
};

// A place in a stream's work, which outlives the stream.
struct Point {
  std::shared_ptr<Queue> queue;
  size_t position = 0;

  bool reached() const { return !queue || queue->done >= position; }

  void step() const {
    const auto next = std::move(queue->steps.front());
    queue->steps.pop_front();
    guardManaged(true);
    if (!world().sticky) next();
    guardManaged();
    queue->done++;
    queue->polls = 0;
  }

  void reach() const {
    while (!reached()) step();
  }

  // The first two polls do nothing, or one look at a stream would hide a missing wait.
  cudaError_t poll() const {
    if (reached()) return cudaSuccess;
    if (++queue->polls <= 2) return cudaErrorNotReady;
    // A Region may queue thousands of copies, and a rank naps between polls.
    do step();
    while (position > queue->done + 8);
    return cudaErrorNotReady;
  }
};

}  // namespace

struct CUstream_st {
  int device = thisThread.device;
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();

  Point end() const { return {queue, queue->done + queue->steps.size()}; }
};

struct CUevent_st {
  int device = thisThread.device;
  Point point;
};

namespace {

// The default stream is not among them: every rank on a device would share it.
template <typename T>
bool exists(T* handle) {
  return immortal<std::set<T*>>().count(handle);
}

template <typename T>
cudaError_t create(T** out, const char* counter) {
  immortal<std::set<T*>>().insert(*out = new T);
  count(counter);
  return cudaSuccess;
}

// The object stays allocated, so that no later handle equals this one.
template <typename T>
cudaError_t destroy(T* handle, const char* counter) {
  if (!immortal<std::set<T*>>().erase(handle)) return cudaErrorInvalidResourceHandle;
  count(counter, -1);
  return cudaSuccess;
}

bool onDevice(const Allocation* allocation) {
  return allocation && allocation->type != cudaMemoryTypeHost;
}

cudaError_t queueCopy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  if (!exists(stream)) return cudaErrorInvalidResourceHandle;
  if (bytes == 0) return cudaSuccess;
  const auto valid = [=](const void* address) {
    return address && (!isCudaAddress(address) || allocationOf(address, bytes));
  };
  const bool overlap = size_t(std::abs(intptr_t(to) - intptr_t(from))) < bytes;
  if (!valid(to) || !valid(from) || overlap) return cudaErrorInvalidValue;

  const Allocation *target = allocationOf(to), *source = allocationOf(from);
  if (!onDevice(target) && !onDevice(source)) {
    memcpy(to, from, bytes);
    return cudaSuccess;
  }
  if (!onDevice(target)) count("bytes to host", bytes);
  else count(onDevice(source) ? "bytes between devices" : "bytes to device", bytes);
  if (!target || !source) count("pageable bytes", bytes);
  stream->queue->steps.push_back([=] {
    if (!valid(to) || !valid(from)) world().sticky = cudaErrorIllegalAddress;
    else memcpy(backingOf(to, allocationOf(to)), backingOf(from, allocationOf(from)), bytes);
  });
  return cudaSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* out, unsigned flags) {
  return call(__func__, [&] {
    return flags > cudaStreamNonBlocking ? cudaErrorInvalidValue : create(out, "live streams");
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__, [&] { return destroy(stream, "live streams"); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(__func__, [&] {
    if (!exists(stream)) return cudaErrorInvalidResourceHandle;
    stream->end().reach();
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call(__func__, [&] {
    for (cudaStream_t stream : immortal<std::set<cudaStream_t>>()) {
      if (stream->device == thisThread.device) stream->end().reach();
    }
    return cudaSuccess;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call(__func__, [&] {
    return exists(stream) ? stream->end().poll() : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* out, unsigned flags) {
  return call(__func__, [&] {
    const unsigned known = cudaEventBlockingSync | cudaEventDisableTiming;
    return flags & ~known ? cudaErrorInvalidValue : create(out, "live events");
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call(__func__, [&] { return destroy(event, "live events"); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(__func__, [&] {
    if (!exists(stream) || !exists(event) || event->device != stream->device) {
      return cudaErrorInvalidResourceHandle;
    }
    event->point = stream->end();
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call(__func__, [&] {
    return exists(event) ? event->point.poll() : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(__func__, [&] {
    if (!exists(event)) return cudaErrorInvalidResourceHandle;
    event->point.reach();
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return call(__func__, [&] {
    return kind == cudaMemcpyDefault ? queueCopy(to, from, bytes, stream) : cudaErrorInvalidValue;
  });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t toPitch, const void* from, size_t fromPitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return call(__func__, [&] {
    const bool fits = width <= toPitch && width <= fromPitch && (toPitch | fromPitch) >> 31 == 0;
    cudaError_t code = kind == cudaMemcpyDefault && fits ? cudaSuccess : cudaErrorInvalidValue;
    for (size_t row = 0; row < height && code == cudaSuccess; row++) {
      code = queueCopy(static_cast<char*>(to) + row * toPitch,
                       static_cast<const char*>(from) + row * fromPitch, width, stream);
    }
    return code;
  });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int toDevice, const void* from, int fromDevice,
                                size_t bytes, cudaStream_t stream) {
  return call(__func__, [&] {
    const auto isOn = [](const void* address, int device) {
      return onDevice(allocationOf(address)) && allocationOf(address)->device == device;
    };
    if (!isOn(to, toDevice) || !isOn(from, fromDevice)) return cudaErrorInvalidValue;
    return queueCopy(to, from, bytes, stream);
  });
}
}
