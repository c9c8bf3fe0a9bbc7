// The three steps of data_parallel.ts. `rows` is `rowCount` by `features`, row-major.

extern "C" __global__ void findErrors(const double* rows, const double* labels,
                                      const double* weights, double* errors, int rowCount,
                                      int features) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rowCount) return;
  double prediction = 0;
  for (int i = 0; i < features; i++) prediction += rows[size_t(row) * features + i] * weights[i];
  errors[row] = prediction - labels[row];
}

// `columns` points at the first of the bucket's `count` columns.
extern "C" __global__ void findGradient(const double* columns, const double* errors, double* bucket,
                                        int count, int rowCount, int features) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  double sum = 0;
  for (int row = 0; row < rowCount; row++) sum += columns[size_t(row) * features + i] * errors[row];
  bucket[i] = sum;
}

extern "C" __global__ void descend(double* weights, const double* gradient, double rate, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) weights[i] -= rate * gradient[i];
}
