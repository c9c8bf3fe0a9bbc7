// Sums a forest's leaves for each row. A block takes a few rows and copies them to shared memory,
// since a walk down a tree reads columns at random. The trees stay in global memory.
// After a change, run `deno task generate:ptx examples/forest_inference/score.cu`.

// As forest.ts lays it out. The alignment makes it one load.
struct alignas(16) Node {
  float value;
  int column;
  int left;
  int ifMissing;
};

constexpr int MAX_THREADS = 1024;
constexpr int MAX_LEAVES = 1024;

// Only the first `stagedColumns` of a row are in `staged`.
__device__ inline float leafOf(const Node* __restrict__ nodes, int root, const float* staged,
                               int stagedColumns, const float* __restrict__ row) {
  Node node = nodes[root];
  while (node.left != 0) {
    const float x = node.column < stagedColumns ? staged[node.column] : row[node.column];
    node = nodes[x != x ? node.ifMissing : node.left + (x >= node.value)];
  }
  return node.value;
}

// Needs at least `rowsPerBlock` threads in a block and, unless `stagedColumns` is 0,
// 4 * rowsPerBlock * (stagedColumns | 1) bytes of dynamic shared memory.
extern "C" __global__ void __launch_bounds__(MAX_THREADS)
    score(const Node* __restrict__ nodes, const int* __restrict__ roots,
          const int* __restrict__ firstTrees, const float* __restrict__ baseMargins, int groups,
          const float* __restrict__ rows, int rowCount, int columns, int rowsPerBlock,
          int stagedColumns, float* __restrict__ margins) {
  extern __shared__ float tile[];
  __shared__ float leaves[MAX_LEAVES];

  const int thread = threadIdx.x, threads = blockDim.x;
  const int firstRow = blockIdx.x * rowsPerBlock;
  const int count = rowCount - firstRow < rowsPerBlock ? rowCount - firstRow : rowsPerBlock;
  rows += size_t(firstRow) * columns;
  margins += size_t(firstRow) * groups;

  // An odd stride puts one column of 32 rows in 32 different banks.
  const int stride = stagedColumns | 1;
#pragma unroll 4
  for (int i = thread; i < count * stagedColumns; i += threads) {
    const int row = unsigned(i) / unsigned(stagedColumns), column = i - row * stagedColumns;
    tile[row * stride + column] = rows[size_t(row) * columns + column];
  }
  __syncthreads();

  // All threads walk trees, even for a single row, but one thread adds up each row's leaves in tree
  // order. So the sum rounds as it does on the CPU, whatever the launch's shape.
  const int treesPerPass = MAX_LEAVES / count;
  for (int group = 0; group < groups; group++) {
    const int endTree = firstTrees[group + 1];
    float sum = baseMargins[group];
    for (int tree = firstTrees[group]; tree < endTree; tree += treesPerPass) {
      const int walks = count * (endTree - tree < treesPerPass ? endTree - tree : treesPerPass);
      // Neighbouring threads take the same tree, so that they load the same nodes.
      for (int walk = thread; walk < walks; walk += threads) {
        const int ahead = unsigned(walk) / unsigned(count), row = walk - ahead * count;
        leaves[walk] = leafOf(nodes, roots[tree + ahead], tile + row * stride, stagedColumns,
                              rows + size_t(row) * columns);
      }
      __syncthreads();
      if (thread < count) {
        for (int walk = thread; walk < walks; walk += count) sum += leaves[walk];
      }
      __syncthreads();
    }
    if (thread < count) margins[size_t(thread) * groups + group] = sum;
  }
}
