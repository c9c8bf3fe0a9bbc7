// Kernels for the tests of `cuda.loadKernel`.

extern "C" __global__ void scaleAndAdd(float* values, int count, float scale, double offset) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = values[i] * scale + float(offset);
}

// Writes each thread's six indices as the digits of one number, in the order of the threads.
extern "C" __global__ void writeIndices(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] =
      blockIdx.z * 100000 + blockIdx.y * 10000 + blockIdx.x * 1000 + threadIdx.z * 100 +
      threadIdx.y * 10 + threadIdx.x;
}

// One block of 64 threads reverses `values` through dynamic shared memory, and adds to each the
// index of the mirrored thread, which goes through 256 bytes of static shared memory.
extern "C" __global__ void reverse(int* values, int count) {
  extern __shared__ int staged[];
  __shared__ int indices[64];
  indices[threadIdx.x] = threadIdx.x;
  for (int i = threadIdx.x; i < count; i += 64) staged[i] = values[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += 64) {
    values[i] = staged[count - 1 - i] + indices[63 - threadIdx.x];
  }
}

struct Range {
  int first, step, count;
};

extern "C" __global__ void writeRange(int* out, Range range) {
  for (int i = 0; i < range.count; i++) out[i] = range.first + i * range.step;
}
