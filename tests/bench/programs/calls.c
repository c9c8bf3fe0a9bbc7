// Every kind of call in C. calls.ts describes the arguments, and call_loops.ts the kinds.
//
// A kind that is "uncounted" first exchanges the counts, as a C program must. C has no timeout and
// nothing to await, so those kinds make the plain call.
#include <string.h>

#include "timing.h"

#define WORLD MPI_COMM_WORLD

enum { WINDOW = 32, COLD_CALLS = 10000 };

// What a call leaves in the output.
enum movement {
  NOTHING, FROM_PEER, WINDOW_FROM_PEER, FROM_NEIGHBOURS, FROM_ROOT, SUM_AT_ROOT, SUM, PREFIX_SUM,
  BLOCK_OF_SUM, GATHERED_AT_ROOT, SCATTERED, GATHERED, TRANSPOSED
};

struct cell {
  const char *name;
  const struct kind *kind;
  int block, output_length, *counts, *offsets, *learned_counts, *learned_offsets;
  double *input, *output;
};

struct kind {
  const char *name;
  void (*step)(struct cell *c, int root);
  enum movement movement;
};

static int left, right;

static void find_offsets(const int *counts, int *offsets) {
  for (int i = 0, at = 0; i < size; at += counts[i++]) offsets[i] = at;
}

static void barrier(struct cell *c, int root) { MPI_Barrier(WORLD); }

static void ibarrier(struct cell *c, int root) {
  MPI_Request request;
  MPI_Ibarrier(WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void pingpong(struct cell *c, int root) {
  int peer = rank ^ 1;
  if (rank < peer) MPI_Send(c->input, c->block, MPI_DOUBLE, peer, 0, WORLD);
  MPI_Recv(c->output, c->block, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank > peer) MPI_Send(c->input, c->block, MPI_DOUBLE, peer, 0, WORLD);
}

static void pingpong_any(struct cell *c, int root) {
  int peer = rank ^ 1;
  MPI_Status status;
  if (rank < peer) MPI_Send(c->input, c->block, MPI_DOUBLE, peer, 0, WORLD);
  MPI_Recv(c->output, c->block, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  if (rank > peer) MPI_Send(c->input, c->block, MPI_DOUBLE, status.MPI_SOURCE, 0, WORLD);
}

static void sendrecv(struct cell *c, int root) {
  MPI_Sendrecv(c->input, c->block, MPI_DOUBLE, rank ^ 1, 0, c->output, c->block, MPI_DOUBLE,
               rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void halo(struct cell *c, int root) {
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Irecv(c->output, c->block, MPI_DOUBLE, left, 1, WORLD, &requests[0]);
  MPI_Irecv(c->output + c->block, c->block, MPI_DOUBLE, right, 0, WORLD, &requests[1]);
  MPI_Isend(c->input, c->block, MPI_DOUBLE, left, 0, WORLD, &requests[2]);
  MPI_Isend(c->input + c->block, c->block, MPI_DOUBLE, right, 1, WORLD, &requests[3]);
  MPI_Waitall(4, requests, statuses);
}

static void window(struct cell *c, int root) {
  MPI_Request requests[2 * WINDOW], *next = requests;
  MPI_Status statuses[2 * WINDOW];
  for (int i = 0; i < WINDOW; i++)
    MPI_Irecv(c->output + i * c->block, c->block, MPI_DOUBLE, rank ^ 1, 0, WORLD, next++);
  for (int i = 0; i < WINDOW; i++)
    MPI_Isend(c->input + i * c->block, c->block, MPI_DOUBLE, rank ^ 1, 0, WORLD, next++);
  MPI_Waitall(2 * WINDOW, requests, statuses);
}

static void bcast(struct cell *c, int root) {
  MPI_Bcast(rank == root ? c->input : c->output, c->block, MPI_DOUBLE, root, WORLD);
}

static void reduce(struct cell *c, int root) {
  MPI_Reduce(c->input, c->output, c->block, MPI_DOUBLE, MPI_SUM, root, WORLD);
}

static void allreduce(struct cell *c, int root) {
  MPI_Allreduce(c->input, c->output, c->block, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void iallreduce(struct cell *c, int root) {
  MPI_Request request;
  MPI_Iallreduce(c->input, c->output, c->block, MPI_DOUBLE, MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void scan(struct cell *c, int root) {
  MPI_Scan(c->input, c->output, c->block, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void reduce_scatter(struct cell *c, int root) {
  MPI_Reduce_scatter(c->input, c->output, c->counts, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void gather(struct cell *c, int root) {
  MPI_Gather(c->input, c->block, MPI_DOUBLE, c->output, c->block, MPI_DOUBLE, root, WORLD);
}

static void gatherv(struct cell *c, int root) {
  MPI_Gatherv(c->input, c->block, MPI_DOUBLE, c->output, c->counts, c->offsets, MPI_DOUBLE, root,
              WORLD);
}

static void gatherv_uncounted(struct cell *c, int root) {
  MPI_Gather(&c->block, 1, MPI_INT, c->learned_counts, 1, MPI_INT, root, WORLD);
  if (rank == root) find_offsets(c->learned_counts, c->learned_offsets);
  MPI_Gatherv(c->input, c->block, MPI_DOUBLE, c->output, c->learned_counts, c->learned_offsets,
              MPI_DOUBLE, root, WORLD);
}

static void scatter(struct cell *c, int root) {
  MPI_Scatter(c->input, c->block, MPI_DOUBLE, c->output, c->block, MPI_DOUBLE, root, WORLD);
}

static void scatterv(struct cell *c, int root) {
  MPI_Scatterv(c->input, c->counts, c->offsets, MPI_DOUBLE, c->output, c->block, MPI_DOUBLE, root,
               WORLD);
}

// The result is a new buffer, as it is for a scatter to an element type.
static void scatterv_uncounted(struct cell *c, int root) {
  int count;
  MPI_Scatter(c->counts, 1, MPI_INT, &count, 1, MPI_INT, root, WORLD);
  free(c->output);
  c->output = malloc(count * sizeof(double));
  MPI_Scatterv(c->input, c->counts, c->offsets, MPI_DOUBLE, c->output, count, MPI_DOUBLE, root,
               WORLD);
}

static void allgather(struct cell *c, int root) {
  MPI_Allgather(c->input, c->block, MPI_DOUBLE, c->output, c->block, MPI_DOUBLE, WORLD);
}

static void allgatherv(struct cell *c, int root) {
  MPI_Allgatherv(c->input, c->block, MPI_DOUBLE, c->output, c->counts, c->offsets, MPI_DOUBLE,
                 WORLD);
}

static void allgatherv_uncounted(struct cell *c, int root) {
  MPI_Allgather(&c->block, 1, MPI_INT, c->learned_counts, 1, MPI_INT, WORLD);
  find_offsets(c->learned_counts, c->learned_offsets);
  MPI_Allgatherv(c->input, c->block, MPI_DOUBLE, c->output, c->learned_counts, c->learned_offsets,
                 MPI_DOUBLE, WORLD);
}

static void alltoall(struct cell *c, int root) {
  MPI_Alltoall(c->input, c->block, MPI_DOUBLE, c->output, c->block, MPI_DOUBLE, WORLD);
}

static void alltoallv(struct cell *c, int root) {
  MPI_Alltoallv(c->input, c->counts, c->offsets, MPI_DOUBLE, c->output, c->counts, c->offsets,
                MPI_DOUBLE, WORLD);
}

static void alltoallv_uncounted(struct cell *c, int root) {
  MPI_Alltoall(c->counts, 1, MPI_INT, c->learned_counts, 1, MPI_INT, WORLD);
  find_offsets(c->learned_counts, c->learned_offsets);
  MPI_Alltoallv(c->input, c->counts, c->offsets, MPI_DOUBLE, c->output, c->learned_counts,
                c->learned_offsets, MPI_DOUBLE, WORLD);
}

static const struct kind KINDS[] = {
    {"barrier", barrier, NOTHING},
    {"ibarrier", ibarrier, NOTHING},
    {"pingpong", pingpong, FROM_PEER},
    {"pingpong-any", pingpong_any, FROM_PEER},
    {"sendrecv", sendrecv, FROM_PEER},
    {"halo", halo, FROM_NEIGHBOURS},
    {"window", window, WINDOW_FROM_PEER},
    {"bcast", bcast, FROM_ROOT},
    {"reduce", reduce, SUM_AT_ROOT},
    {"allreduce", allreduce, SUM},
    {"allreduce-timeout", allreduce, SUM},
    {"iallreduce", iallreduce, SUM},
    {"iallreduce-awaited", iallreduce, SUM},
    {"scan", scan, PREFIX_SUM},
    {"reduceScatter", reduce_scatter, BLOCK_OF_SUM},
    {"gather", gather, GATHERED_AT_ROOT},
    {"gatherv", gatherv, GATHERED_AT_ROOT},
    {"gatherv-uncounted", gatherv_uncounted, GATHERED_AT_ROOT},
    {"scatter", scatter, SCATTERED},
    {"scatterv", scatterv, SCATTERED},
    {"scatterv-uncounted", scatterv_uncounted, SCATTERED},
    {"allgather", allgather, GATHERED},
    {"allgatherv", allgatherv, GATHERED},
    {"allgatherv-uncounted", allgatherv_uncounted, GATHERED},
    {"alltoall", alltoall, TRANSPOSED},
    {"alltoallv", alltoallv, TRANSPOSED},
    {"alltoallv-uncounted", alltoallv_uncounted, TRANSPOSED},
    {NULL},
};

static void loop(void *cell, long calls) {
  struct cell *c = cell;
  for (int call = 0; call < calls; call++) c->kind->step(c, call % size);
}

static double input_at(int owner, int index) { return 16777216.0 * owner + index; }

static double sum_at(int ranks, int index) {
  double sum = 0;
  for (int owner = 0; owner < ranks; owner++) sum += input_at(owner, index);
  return sum;
}

// An element of the output after a call whose root is 0, or -1 where a rank gets nothing.
static double expected(enum movement movement, int block, int i) {
  switch (movement) {
  case FROM_PEER:
  case WINDOW_FROM_PEER: return input_at(rank ^ 1, i);
  case FROM_NEIGHBOURS: return i < block ? input_at(left, i + block) : input_at(right, i - block);
  case FROM_ROOT: return rank == 0 ? -1 : input_at(0, i);
  case SUM_AT_ROOT: return rank == 0 ? sum_at(size, i) : -1;
  case SUM: return sum_at(size, i);
  case PREFIX_SUM: return sum_at(rank + 1, i);
  case BLOCK_OF_SUM: return sum_at(size, rank * block + i);
  case GATHERED_AT_ROOT: return rank == 0 ? input_at(i / block, i % block) : -1;
  case SCATTERED: return input_at(0, rank * block + i);
  case GATHERED: return input_at(i / block, i % block);
  case TRANSPOSED: return input_at(i / block, rank * block + i % block);
  default: return -1;
  }
}

static void check(struct cell *c) {
  for (int i = 0; i < c->output_length; i++) c->output[i] = -1;
  loop(c, 1);
  for (int i = 0; i < c->output_length; i++) {
    if (c->output[i] != expected(c->kind->movement, c->block, i)) fail("wrong result", c->name);
  }
}

static struct cell make_cell(const char *name) {
  struct cell c = {.name = name, .kind = KINDS};
  char kind[32] = "";
  int bytes = 0;
  sscanf(name, "%31[^:]:%d", kind, &bytes);
  while (c.kind->name && strcmp(kind, c.kind->name) != 0) c.kind++;
  if (!c.kind->name) fail("unknown cell", name);

  enum movement m = c.kind->movement;
  int messages = m == WINDOW_FROM_PEER ? WINDOW : m == FROM_NEIGHBOURS ? 2 : 1;
  int gives_each = m == BLOCK_OF_SUM || m == SCATTERED || m == TRANSPOSED;
  int takes_from_each = m == GATHERED_AT_ROOT || m == GATHERED || m == TRANSPOSED;
  c.block = bytes / sizeof(double);
  int input_length = c.block * (gives_each ? size : messages);
  c.output_length = c.block * (takes_from_each ? size : messages);
  c.input = calloc(input_length + 1, sizeof(double));
  c.output = calloc(c.output_length + 1, sizeof(double));
  c.counts = calloc(4 * size, sizeof(int));
  if (!c.input || !c.output || !c.counts) fail("out of memory", name);
  c.offsets = c.counts + size;
  c.learned_counts = c.offsets + size;
  c.learned_offsets = c.learned_counts + size;
  for (int i = 0; i < input_length; i++) c.input[i] = input_at(rank, i);
  for (int i = 0; i < size; i++) c.counts[i] = c.block;
  find_offsets(c.counts, c.offsets);
  return c;
}

int main(int argc, char **argv) {
  join_job(&argc, &argv);
  if (argc < 4 || size % 2) fail("usage, on an even number of ranks", "calls MODE BATCH_MS CELL...");
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  int is_cold = strcmp(argv[1], "cold") == 0, count = argc - 3;
  double batch_ms = atof(argv[2]);
  struct cell cells[count];
  for (int i = 0; i < count; i++) cells[i] = make_cell(argv[3 + i]);
  for (int i = 0; i < count && !is_cold; i++) measure(loop, &cells[i], batch_ms);
  for (struct cell *c = cells; c < cells + count; c++) {
    double microseconds =
        is_cold ? time_loop(loop, c, COLD_CALLS) * 1e3 / COLD_CALLS : measure(loop, c, batch_ms);
    check(c);
    if (rank == 0) printf("%s %g\n", c->name, microseconds);
  }
  MPI_Finalize();
  return 0;
}
