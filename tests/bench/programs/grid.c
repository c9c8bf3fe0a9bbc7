// The grid in C. grid.ts describes the method and the arguments; this file follows it step by step.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "timing.h"

enum { PERIOD = 251, CACHE_LINE = 64 };
enum operation { BARRIER, PINGPONG, ALLREDUCE, BCAST, ALLGATHER, ALLTOALL, OPERATIONS };
static const char *const NAMES[] = {"barrier", "pingpong",  "allreduce",
                                    "bcast",   "allgather", "alltoall"};
static const size_t ELEMENT_BYTES[] = {1, sizeof(double), sizeof(float), sizeof(int32_t), 1, 1};

struct cell {
  const char *name;
  enum operation operation;
  size_t input_bytes, output_bytes;
  void *input, *output;
};

static int rewriting;
static volatile unsigned checksum;

static void rewrite(void *buffer, size_t bytes, long call) {
  if (rewriting) memset(buffer, 0x40 + (call & 7), bytes);
}

static void consume(const void *buffer, size_t bytes) {
  if (!rewriting) return;
  unsigned sum = 0;
  for (size_t i = 0; i < bytes; i += CACHE_LINE) sum += ((const uint8_t *)buffer)[i];
  checksum += sum;
}

static void step(const struct cell *c, long call) {
  MPI_Comm world = MPI_COMM_WORLD;
  int count = c->input_bytes / ELEMENT_BYTES[c->operation];
  switch (c->operation) {
  case PINGPONG:
    for (int turn = 0; turn < 2; turn++) {
      if (turn == rank % 2) {
        rewrite(c->input, c->input_bytes, call);
        MPI_Send(c->input, count, MPI_DOUBLE, rank ^ 1, 0, world);
      } else {
        MPI_Recv(c->output, count, MPI_DOUBLE, rank ^ 1, 0, world, MPI_STATUS_IGNORE);
        consume(c->output, c->output_bytes);
      }
    }
    return;
  case BCAST: {
    int root = call % size;
    if (rank == root) rewrite(c->input, c->input_bytes, call);
    MPI_Bcast(c->input, count, MPI_INT32_T, root, world);
    if (rank != root) consume(c->input, c->input_bytes);
    return;
  }
  case ALLREDUCE:
    rewrite(c->input, c->input_bytes, call);
    MPI_Allreduce(c->input, c->output, count, MPI_FLOAT, MPI_SUM, world);
    break;
  case ALLGATHER:
    rewrite(c->input, c->input_bytes, call);
    MPI_Allgather(c->input, count, MPI_BYTE, c->output, count, MPI_BYTE, world);
    break;
  case ALLTOALL:
    rewrite(c->input, c->input_bytes, call);
    MPI_Alltoall(c->input, count / size, MPI_BYTE, c->output, count / size, MPI_BYTE, world);
    break;
  default:
    MPI_Barrier(world);
    return;
  }
  consume(c->output, c->output_bytes);
}

static int pattern(int owner, size_t index) { return (index + 7 * owner) % PERIOD; }

static void fill_input(const struct cell *c) {
  size_t count = c->input_bytes / ELEMENT_BYTES[c->operation];
  for (size_t i = 0; i < count; i++) {
    if (c->operation == PINGPONG) ((double *)c->input)[i] = pattern(rank, i);
    else if (c->operation == ALLREDUCE) ((float *)c->input)[i] = pattern(rank, i);
    else if (c->operation == BCAST) ((int32_t *)c->input)[i] = pattern(rank, i);
    else ((uint8_t *)c->input)[i] = pattern(rank, i);
  }
}

static void check(const struct cell *c) {
  int was_rewriting = rewriting, wrong = 0;
  rewriting = 0;
  fill_input(c);
  memset(c->output, 0xff, c->output_bytes);
  step(c, 0);
  rewriting = was_rewriting;

  size_t count = c->output_bytes / ELEMENT_BYTES[c->operation], part = count / size;
  if (c->operation == PINGPONG) {
    for (size_t i = 0; i < count; i++) wrong |= ((double *)c->output)[i] != pattern(rank ^ 1, i);
  } else if (c->operation == BCAST) {
    for (size_t i = 0; i < count; i++) wrong |= ((int32_t *)c->input)[i] != pattern(0, i);
  } else if (c->operation == ALLREDUCE) {
    float sums[PERIOD] = {0};
    for (int i = 0; i < PERIOD * size; i++) sums[i % PERIOD] += pattern(i / PERIOD, i % PERIOD);
    for (size_t i = 0; i < count; i++) wrong |= ((float *)c->output)[i] != sums[i % PERIOD];
  } else {
    size_t first = c->operation == ALLTOALL ? rank * part : 0;
    for (int owner = 0; owner < size; owner++) {
      const uint8_t *received = (uint8_t *)c->output + owner * part;
      for (size_t i = 0; i < part; i++) wrong |= received[i] != pattern(owner, first + i);
    }
  }
  if (wrong) fail("wrong result", c->name);
}

static struct cell make_cell(const char *name) {
  struct cell c = {.name = name};
  char operation[16] = "";
  sscanf(name, "%15[a-z]:%zu", operation, &c.output_bytes);
  while (c.operation < OPERATIONS && strcmp(operation, NAMES[c.operation]) != 0) c.operation++;
  if (c.operation == OPERATIONS) fail("unknown cell", name);
  c.input_bytes = c.operation == ALLGATHER ? c.output_bytes / size : c.output_bytes;
  c.input = calloc(c.input_bytes + 1, 1);
  c.output = calloc(c.output_bytes + 1, 1);
  if (!c.input || !c.output) fail("out of memory", name);
  fill_input(&c);
  return c;
}

static void loop(void *cell, long calls) {
  for (long call = 0; call < calls; call++) step(cell, call);
}

int main(int argc, char **argv) {
  join_job(&argc, &argv);
  if (argc < 4 || size % 2) fail("usage, on an even number of ranks", "grid MODE BATCH_MS CELL...");
  rewriting = strcmp(argv[1], "rewritten") == 0;
  double batch_ms = atof(argv[2]);
  int count = argc - 3;
  struct cell cells[count];
  for (int i = 0; i < count; i++) cells[i] = make_cell(argv[3 + i]);
  for (int i = 0; i < count; i++) measure(loop, &cells[i], batch_ms);
  for (int i = 0; i < count; i++) {
    double microseconds = measure(loop, &cells[i], batch_ms);
    check(&cells[i]);
    if (rank == 0) printf("%s %g\n", cells[i].name, microseconds);
  }
  MPI_Finalize();
  return 0;
}
