// The built-in reductions. A thread folds one position of every rank's buffer in rank order and
// rounds at each step, so the bits are those of the host's kernels. `deno task generate:ptx`
// embeds this file; reduce.ts launches it.
#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

enum Op : int { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR };
enum Mode : int { TOTAL, INCLUSIVE, EXCLUSIVE };
constexpr int MAX_OPERANDS = 128;

struct Fold {
  // Of `count` elements, those after the first `head` move as `vectors` runs of 16 bytes.
  uint64_t count, head, vectors;
  Op op;
  Mode mode;
  int sourceCount, targetCount;
  const char* sources[MAX_OPERANDS];
  // TOTAL writes the result to each. The scans write target i from sources 0 to i, or to i - 1.
  char* targets[MAX_OPERANDS];
};

namespace {

// Each kind of element says how it is stored, what it is computed in, and how it is rounded.

template <typename T, typename Unsigned, T LOWEST, T HIGHEST>
struct Integer {
  using Stored = T;
  using Value = T;
  static constexpr bool HAS_BITS = true;
  __device__ static T lowest() { return LOWEST; }
  __device__ static T highest() { return HIGHEST; }
  __device__ static T zero() { return 0; }
  // Signed overflow is undefined; unsigned overflow wraps.
  __device__ static T sum(T a, T b) { return T(Unsigned(a) + Unsigned(b)); }
  __device__ static T prod(T a, T b) { return T(Unsigned(a) * Unsigned(b)); }
  __device__ static T least(T a, T b) { return b < a ? b : a; }
  __device__ static T greatest(T a, T b) { return b > a ? b : a; }
};

struct Clamped : Integer<uint8_t, uint32_t, 0, UINT8_MAX> {
  __device__ static uint8_t saturate(uint32_t x) { return x < UINT8_MAX ? x : UINT8_MAX; }
  __device__ static uint8_t sum(uint32_t a, uint32_t b) { return saturate(a + b); }
  __device__ static uint8_t prod(uint32_t a, uint32_t b) { return saturate(a * b); }
};

// A float has over twice the digits of a half, so rounding through it changes no sum or product.
template <typename T, typename Wide = T>
struct Float {
  using Stored = T;
  using Value = Wide;
  static constexpr bool HAS_BITS = false;
  __device__ static Wide lowest() { return -INFINITY; }
  __device__ static Wide highest() { return INFINITY; }
  // Adding +0 would turn -0 into +0.
  __device__ static Wide zero() { return -0.0f; }
  __device__ static Wide sum(Wide a, Wide b) { return a + b; }
  __device__ static Wide prod(Wide a, Wide b) { return a * b; }
  // As Math.min and Math.max: NaN wins, and -0 is below +0.
  __device__ static Wide least(Wide a, Wide b) {
    return (a < b) | (a != a) | ((a == b) & bool(signbit(a))) ? a : b;
  }
  __device__ static Wide greatest(Wide a, Wide b) {
    return (a > b) | (a != a) | ((a == b) & bool(signbit(b))) ? a : b;
  }
};

template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

// What a pack is loaded and stored as, so that it takes one instruction whatever it holds.
template <typename T, int N>
struct Word {
  using Type = uint4;
};
template <typename T>
struct Word<T, 1> {
  using Type = T;
};

template <typename T, int N>
__device__ Pack<T, N> load(const char* address) {
  const auto word = *reinterpret_cast<const typename Word<T, N>::Type*>(address);
  Pack<T, N> pack;
  memcpy(static_cast<void*>(&pack), &word, sizeof pack);
  return pack;
}

template <typename T, int N>
__device__ void store(char* address, const Pack<T, N>& pack) {
  typename Word<T, N>::Type word;
  memcpy(static_cast<void*>(&word), &pack, sizeof pack);
  *reinterpret_cast<decltype(word)*>(address) = word;
}

template <typename T, int N, typename Value>
__device__ Pack<T, N> filled(Value value) {
  Pack<T, N> pack;
  for (int i = 0; i < N; i++) pack.at[i] = T(value);
  return pack;
}

// The value that leaves the first operand as it is, or makes it 0 or 1 for a logical operation.
template <typename Kind>
__device__ typename Kind::Value neutral(Op op) {
  using Value = typename Kind::Value;
  if (op == SUM) return Kind::zero();
  if (op == MIN) return Kind::highest();
  if (op == MAX) return Kind::lowest();
  return op == BAND ? Value(-1) : Value(op == PROD || op == LAND);
}

// The operation is the same for every thread, and memory sets the pace, so one kernel per type
// serves all ten: a tenth of the code for the driver to compile.
template <typename Kind, typename T, int N>
__device__ void combine(Op op, Pack<T, N>& result, const Pack<T, N>& next) {
  using Value = typename Kind::Value;
  const auto each = [&](auto operation) {
    for (int i = 0; i < N; i++) {
      result.at[i] = T(Value(operation(Value(result.at[i]), Value(next.at[i]))));
    }
  };
  if (op == SUM) each([](Value a, Value b) { return Kind::sum(a, b); });
  else if (op == PROD) each([](Value a, Value b) { return Kind::prod(a, b); });
  else if (op == MIN) each([](Value a, Value b) { return Kind::least(a, b); });
  else if (op == MAX) each([](Value a, Value b) { return Kind::greatest(a, b); });
  else if (op == LAND) each([](Value a, Value b) { return (a != 0) & (b != 0); });
  else if (op == LOR) each([](Value a, Value b) { return (a != 0) | (b != 0); });
  else if (op == LXOR) each([](Value a, Value b) { return (a != 0) ^ (b != 0); });
  else if constexpr (Kind::HAS_BITS) {
    if (op == BAND) each([](Value a, Value b) { return a & b; });
    else if (op == BOR) each([](Value a, Value b) { return a | b; });
    else each([](Value a, Value b) { return a ^ b; });
  }
}

// Source i is read before target i is written, so the two may be one buffer.
template <typename Kind, int N>
__device__ void foldAt(const Fold& fold, uint64_t element) {
  using T = typename Kind::Stored;
  using Value = typename Kind::Value;
  const uint64_t offset = element * sizeof(T);
  const Value start = neutral<Kind>(fold.op);
  auto result = filled<T, N>(start);
  auto ahead = load<T, N>(fold.sources[0] + offset);
  if (fold.mode == EXCLUSIVE) {
    store(fold.targets[0] + offset, filled<T, N>(fold.op == SUM ? Value(0) : start));
  }
#pragma unroll 1
  for (int i = 0; i < fold.sourceCount; i++) {
    const auto next = ahead;
    // Two loads in flight hide more of the memory's latency than one.
    if (i + 1 < fold.sourceCount) ahead = load<T, N>(fold.sources[i + 1] + offset);
    combine<Kind>(fold.op, result, next);
    const int target = fold.mode == EXCLUSIVE ? i + 1 : i;
    if (fold.mode != TOTAL && target < fold.targetCount) {
      store(fold.targets[target] + offset, result);
    }
  }
  if (fold.mode != TOTAL) return;
#pragma unroll 1
  for (int i = 0; i < fold.targetCount; i++) store(fold.targets[i] + offset, result);
}

template <typename Kind>
__device__ void foldAll(const Fold& fold) {
  constexpr int N = 16 / sizeof(typename Kind::Stored);
  const uint64_t first = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  const uint64_t stride = uint64_t(gridDim.x) * blockDim.x;
#pragma unroll 1
  for (uint64_t i = first; i < fold.vectors; i += stride) foldAt<Kind, N>(fold, fold.head + i * N);
  const uint64_t body = fold.vectors * N;
#pragma unroll 1
  for (uint64_t i = first; i < fold.count - body; i += stride) {
    foldAt<Kind, 1>(fold, i < fold.head ? i : i + body);
  }
}

}  // namespace

#define REDUCE(NAME, ...) \
  extern "C" __global__ void reduce##NAME(const Fold fold) { foldAll<__VA_ARGS__>(fold); }

REDUCE(Int8Array, Integer<int8_t, uint32_t, INT8_MIN, INT8_MAX>)
REDUCE(Uint8Array, Integer<uint8_t, uint32_t, 0, UINT8_MAX>)
REDUCE(Uint8ClampedArray, Clamped)
REDUCE(Int16Array, Integer<int16_t, uint32_t, INT16_MIN, INT16_MAX>)
REDUCE(Uint16Array, Integer<uint16_t, uint32_t, 0, UINT16_MAX>)
REDUCE(Int32Array, Integer<int32_t, uint32_t, INT32_MIN, INT32_MAX>)
REDUCE(Uint32Array, Integer<uint32_t, uint32_t, 0, UINT32_MAX>)
REDUCE(BigInt64Array, Integer<int64_t, uint64_t, INT64_MIN, INT64_MAX>)
REDUCE(BigUint64Array, Integer<uint64_t, uint64_t, 0, UINT64_MAX>)
REDUCE(Float16Array, Float<__half, float>)
REDUCE(Float32Array, Float<float>)
REDUCE(Float64Array, Float<double>)
