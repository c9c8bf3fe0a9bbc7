// The twin of shuffle.ts.
#include "harness.h"

enum { BINS = 1024 };

// Returns the total.
static int find_offsets(const int *counts, int *offsets) {
  int at = 0;
  for (int owner = 0; owner < size; at += counts[owner++]) offsets[owner] = at;
  return at;
}

static void make_keys(int seed, int length, int *keys, int *sorted, int *counts) {
  int ranks = size, next[ranks];
  memset(counts, 0, ranks * sizeof(int));
  for (int i = 0; i < length; i++) {
    keys[i] = hash(seed + i);
    counts[keys[i] % ranks]++;
  }
  find_offsets(counts, next);
  for (int i = 0; i < length; i++) sorted[next[keys[i] % ranks]++] = keys[i];
}

static void run(int n, int steps) {
  int first = share_start(rank, n), length = share_start(rank + 1, n) - first;
  int *keys = zeroed(length, sizeof(int)), *sorted = zeroed(length, sizeof(int));
  int *received = zeroed(n, sizeof(int)), histogram[BINS] = {0};
  int send_counts[size], send_offsets[size], recv_counts[size], recv_offsets[size];

  double start = start_together();
  for (int step = 0; step < steps; step++) {
    make_keys(step * n + first, length, keys, sorted, send_counts);
    MPI_Alltoall(send_counts, 1, MPI_INT, recv_counts, 1, MPI_INT, WORLD);
    find_offsets(send_counts, send_offsets);
    int total = find_offsets(recv_counts, recv_offsets);
    MPI_Alltoallv(sorted, send_counts, send_offsets, MPI_INT, received, recv_counts, recv_offsets,
                  MPI_INT, WORLD);
    for (int i = 0; i < total; i++) histogram[received[i] % BINS]++;
  }
  double squares = 0;
  for (int bin = 0; bin < BINS; bin++) squares += (histogram[bin] % BINS) * (histogram[bin] % BINS);
  finish(start, squares);
}
