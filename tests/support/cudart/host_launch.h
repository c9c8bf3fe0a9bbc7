// What the stand-in and a kernel compiled for the host know of each other.
#pragma once
#include <stddef.h>
#include <vector_types.h>

struct HostLaunch {
  dim3 grid, block;
  size_t sharedBytes;
  bool hasBarriers;
  void** args;
};

struct HostParameter {
  size_t bytes;
  bool isPointer;
};

struct HostKernel {
  size_t parameterCount;
  const HostParameter* parameters;
  // False if the threads of a block did not all reach the same barriers.
  bool (*run)(const HostLaunch&);
};
