// Loading and launching, by the runtime's library calls and by the driver's module calls. The PTX
// gives a kernel's name, static shared memory and barriers; the code comes from the shared objects
// that STAND_IN_KERNELS lists.
#pragma once
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "host_launch.h"
#include "streams.h"

namespace {

struct Code {
  std::string ptx;
  // A module belongs to one device; a library to none.
  int device = -1;
};

struct Function {
  Code* code;
  const HostKernel* host;
  int staticShared;
  bool hasBarriers;
  int sharedCap[MAX_DEVICES];
};

cudaError_t compile(const std::string& ptx, std::string& log) {
  if (!settings().compiles) return cudaErrorJitCompilationDisabled;
  const size_t directive = ptx.find(".version");
  if (directive == ptx.npos ||
      std::count(ptx.begin(), ptx.end(), '{') != std::count(ptx.begin(), ptx.end(), '}')) {
    log = "ptxas application ptx input, line 1; fatal   : Parsing error: syntax error";
    return cudaErrorInvalidPtx;
  }
  // CUDA 12 brought PTX 8, and CUDA 13 PTX 9.
  if (atoi(&ptx[directive + strlen(".version")]) > settings().driverVersion / 1000 - 4) {
    log = "ptxas application ptx input, line 1; fatal   : Unsupported .version";
    return cudaErrorUnsupportedPtxVersion;
  }
  return cudaSuccess;
}

const HostKernel* hostKernel(const std::string& name) {
  const char* variable = getenv("STAND_IN_KERNELS");
  const std::string paths = variable ? variable : "";
  for (size_t start = 0, end; start < paths.size(); start = end + 1) {
    end = std::min(paths.find(':', start), paths.size());
    void* object = dlopen(paths.substr(start, end - start).c_str(), RTLD_NOW | RTLD_NODELETE);
    void* found = object ? dlsym(object, ("standInKernel_" + name).c_str()) : nullptr;
    if (found) return static_cast<const HostKernel*>(found);
  }
  return nullptr;
}

// nvcc declares a kernel's static shared arrays in its body, as bytes.
int staticSharedOf(const std::string& body) {
  int bytes = 0;
  for (size_t at = 0; (at = body.find(".shared .align", at)) != body.npos; at++) {
    const size_t end = body.find_first_of("[;", at);
    const size_t width = body.find_first_of("123456789", body.find(" .", at + strlen(".shared ")));
    bytes += atoi(&body[width]) / 8 * (body[end] == '[' ? atoi(&body[end + 1]) : 1);
  }
  return bytes;
}

cudaError_t findFunction(Function** out, Code* code, const std::string& name) {
  const size_t start = code->ptx.find(".entry " + name + "(");
  if (start == code->ptx.npos) return cudaErrorSymbolNotFound;
  const HostKernel* host = hostKernel(name);
  if (!host) return cudaErrorNoKernelImageForDevice;
  const std::string body = code->ptx.substr(start, code->ptx.find(".entry ", start + 1) - start);
  const int staticShared = staticSharedOf(body.substr(0, body.find(".extern")));
  // Taking turns costs microseconds a thread, so it is kept for kernels that may need it.
  const bool hasBarriers = body.find("bar.sync") != body.npos || body.find("call") != body.npos;
  const int cap = DEFAULT_SHARED - staticShared;
  auto& functions = immortal<std::map<std::pair<Code*, std::string>, Function>>();
  const Function function = {code, host, staticShared, hasBarriers, {cap, cap}};
  *out = &functions.try_emplace({code, name}, function).first->second;
  immortal<std::set<Function*>>().insert(*out);
  return cudaSuccess;
}

Function* usable(const void* handle) {
  auto* function = static_cast<Function*>(const_cast<void*>(handle));
  if (!exists(function) || !exists(function->code)) return nullptr;
  const int device = function->code->device;
  return device < 0 || device == thisThread.device ? function : nullptr;
}

cudaError_t setAttribute(const void* handle, int attribute, int value) {
  Function* function = usable(handle);
  if (!function) return cudaErrorInvalidResourceHandle;
  if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout && value >= -1 && value <= 100) {
    count("carveouts");
    count("carveout percent", value);
    return cudaSuccess;
  }
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || value < 0 ||
      value + function->staticShared > OPT_IN_SHARED[thisThread.device]) {
    return cudaErrorInvalidValue;
  }
  count("opt-ins");
  function->sharedCap[thisThread.device] = value;
  return cudaSuccess;
}

// Points an argument's addresses at the memory behind them. In a struct, any aligned word that is
// a CUDA address is taken for one. False if the kernel could not follow one of them.
bool translate(std::vector<uint64_t>& words, bool isPointer, int device) {
  for (uint64_t& word : words) {
    const void* address = reinterpret_cast<void*>(word);
    if (!isCudaAddress(address)) {
      if (isPointer && address) return false;
      continue;
    }
    const Allocation* allocation = allocationOf(address, 0);
    const bool reachable = allocation && (allocation->type != cudaMemoryTypeDevice ||
                                          allocation->device == device ||
                                          world().reaches[device][allocation->device]);
    // A struct may have fields that are not in use, so these fail only if they are followed.
    if (reachable) word = uintptr_t(backingOf(address, allocation));
    else if (isPointer) return false;
  }
  return true;
}

cudaError_t launch(const void* handle, dim3 grid, dim3 block, void** args, size_t sharedBytes,
                   cudaStream_t stream) {
  const Function* function = usable(handle);
  const int device = thisThread.device;
  if (!function || !exists(stream) || stream->device != device) {
    return cudaErrorInvalidResourceHandle;
  }
  const size_t threads = size_t(block.x) * block.y * block.z;
  if (threads == 0 || threads > 1024 || block.z > 64 || !grid.x || !grid.y || !grid.z ||
      grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) {
    return cudaErrorInvalidConfiguration;
  }
  if (sharedBytes > size_t(function->sharedCap[device])) return cudaErrorInvalidValue;

  const HostKernel* host = function->host;
  std::vector<std::vector<uint64_t>> values;
  for (size_t i = 0; i < host->parameterCount; i++) {
    values.emplace_back((host->parameters[i].bytes + 7) / 8);
    memcpy(values[i].data(), args[i], host->parameters[i].bytes);
  }
  count("launches");
  world().pendingKernels++;
  guardManaged();
  stream->queue->steps.push_back([=]() mutable {
    world().pendingKernels--;
    std::vector<void*> addresses;
    for (size_t i = 0; i < values.size(); i++) {
      if (!translate(values[i], host->parameters[i].isPointer, device)) {
        world().sticky = cudaErrorIllegalAddress;
        return;
      }
      addresses.push_back(values[i].data());
    }
    const HostLaunch request = {grid, block, sharedBytes, function->hasBarriers, addresses.data()};
    if (!exists(function->code) || !host->run(request)) world().sticky = cudaErrorLaunchFailure;
  });
  return cudaSuccess;
}

// The driver numbers its results as the runtime does, and makes no context by itself.
template <typename Body>
CUresult driverCall(const char* name, Body body) {
  if (!thisThread.hasContext) return CUDA_ERROR_INVALID_CONTEXT;
  const cudaError_t before = thisThread.lastError, error = call(name, body);
  thisThread.lastError = before;
  return CUresult(error);
}

}  // namespace

extern "C" {

cudaError_t cudaLibraryLoadData(cudaLibrary_t* out, const void* ptx, cudaJitOption*, void**,
                                unsigned, cudaLibraryOption*, void**, unsigned) {
  return call(__func__, [&] {
    if (std::min(settings().runtimeVersion, settings().driverVersion) < 12080) {
      return cudaErrorCallRequiresNewerDriver;
    }
    Code* code;
    create(&code, "live modules");
    code->ptx = static_cast<const char*>(ptx);
    *out = reinterpret_cast<cudaLibrary_t>(code);
    return cudaSuccess;
  });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* out, cudaLibrary_t library, const char* name) {
  return call(__func__, [&] {
    Code* code = reinterpret_cast<Code*>(library);
    if (!exists(code)) return cudaErrorInvalidResourceHandle;
    std::string unreported;
    const cudaError_t error = compile(code->ptx, unreported);
    return error ? error : findFunction(reinterpret_cast<Function**>(out), code, name);
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return call(__func__, [&] { return destroy(reinterpret_cast<Code*>(library), "live modules"); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* out, const void* handle) {
  return call(__func__, [&] {
    const Function* function = usable(handle);
    if (!function) return cudaErrorInvalidResourceHandle;
    *out = {};
    out->sharedSizeBytes = function->staticShared;
    out->maxThreadsPerBlock = 1024;
    out->maxDynamicSharedSizeBytes = function->sharedCap[thisThread.device];
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetAttribute(const void* handle, cudaFuncAttribute attribute, int value) {
  return call(__func__, [&] { return setAttribute(handle, attribute, value); });
}

cudaError_t cudaLaunchKernel(const void* handle, dim3 grid, dim3 block, void** args,
                             size_t sharedBytes, cudaStream_t stream) {
  return call(__func__, [&] { return launch(handle, grid, block, args, sharedBytes, stream); });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = errorName(error);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule* out, const void* ptx, unsigned optionCount,
                            CUjit_option* options, void** values) {
  return driverCall(__func__, [&] {
    const auto valueOf = [&](CUjit_option option) {
      const size_t index = std::find(options, options + optionCount, option) - options;
      return index < optionCount ? values[index] : nullptr;
    };
    std::string log;
    const cudaError_t error = compile(static_cast<const char*>(ptx), log);
    snprintf(static_cast<char*>(valueOf(CU_JIT_ERROR_LOG_BUFFER)),
             size_t(valueOf(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)), "%s", log.c_str());
    if (error) return error;
    Code* code;
    create(&code, "live modules");
    *code = {static_cast<const char*>(ptx), thisThread.device};
    *out = reinterpret_cast<CUmodule>(code);
    return cudaSuccess;
  });
}

CUresult cuModuleGetFunction(CUfunction* out, CUmodule module, const char* name) {
  return driverCall(__func__, [&] {
    Code* code = reinterpret_cast<Code*>(module);
    if (!exists(code)) return cudaErrorInvalidResourceHandle;
    return findFunction(reinterpret_cast<Function**>(out), code, name);
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return driverCall(__func__, [&] {
    Code* code = reinterpret_cast<Code*>(module);
    if (exists(code) && code->device != thisThread.device) return cudaErrorInvalidResourceHandle;
    return destroy(code, "live modules");
  });
}

CUresult cuFuncGetAttribute(int* out, CUfunction_attribute attribute, CUfunction handle) {
  return driverCall(__func__, [&] {
    const Function* function = usable(handle);
    if (!function) return cudaErrorInvalidResourceHandle;
    if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *out = function->staticShared;
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *out = 1024;
    else return cudaErrorInvalidValue;
    return cudaSuccess;
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  static_assert(int(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) ==
                cudaFuncAttributeMaxDynamicSharedMemorySize);
  static_assert(int(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) ==
                cudaFuncAttributePreferredSharedMemoryCarveout);
  return driverCall(__func__, [&] { return setAttribute(handle, attribute, value); });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                        unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream stream, void** args, void** extra) {
  return driverCall(__func__, [&] {
    if (extra) return cudaErrorInvalidValue;
    return launch(handle, {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, args, sharedBytes, stream);
  });
}

static cudaError_t findEntryPoint(const char* name, void** out, int version,
                                  unsigned long long flags, cudaDriverEntryPointQueryResult* status) {
  if (flags != cudaEnableDefault || version > settings().driverVersion) return cudaErrorInvalidValue;
  *out = nullptr;
#define OFFER(FUNCTION) \
  if (strcmp(name, #FUNCTION) == 0) *out = reinterpret_cast<void*>(FUNCTION);
  OFFER(cuGetErrorName) OFFER(cuModuleLoadDataEx) OFFER(cuModuleGetFunction) OFFER(cuModuleUnload)
  OFFER(cuFuncGetAttribute) OFFER(cuFuncSetAttribute) OFFER(cuLaunchKernel)
#undef OFFER
  if (status) *status = *out ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** out, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return call(__func__, [&] {
    return findEntryPoint(name, out, settings().runtimeVersion, flags, status);
  });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** out, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  return call(__func__, [&] { return findEntryPoint(name, out, version, flags, status); });
}
}
