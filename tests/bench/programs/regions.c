// The cells of regions.ts, by MPI's datatypes and topologies: `regions MODE BATCH_MS CELL...`.
#include <string.h>

#include "timing.h"

enum { COLUMN_STRIDE = 16, FACES = 6 };

struct cell {
  const char *name;
  enum { COLUMN, NEIGHBOURS, HALO, TRANSPOSE } kind;
  int n;
  void *input, *output;
  MPI_Comm comm;
  MPI_Datatype sent[FACES], received[FACES];
  int peers[FACES];
};

static void loop(void *cell, long calls) {
  struct cell *c = cell;
  int peer = rank ^ 1, ones[] = {1, 1}, offsets[] = {0, c->n * sizeof(double)};
  MPI_Request requests[2 * FACES];
  MPI_Status statuses[2 * FACES];
  while (calls-- > 0) {
    switch (c->kind) {
    case COLUMN:
      MPI_Sendrecv(c->input, 1, c->sent[0], peer, 0, c->output, 1, c->sent[0], peer, 0, c->comm,
                   MPI_STATUS_IGNORE);
      break;
    case NEIGHBOURS:
      MPI_Neighbor_alltoall(c->input, c->n, MPI_DOUBLE, c->output, c->n, MPI_DOUBLE, c->comm);
      break;
    case HALO:
      for (int f = 0; f < FACES; f++) {
        MPI_Irecv(c->output, 1, c->received[f], c->peers[f], f, c->comm, &requests[f]);
      }
      for (int f = 0; f < FACES; f++) {
        MPI_Isend(c->output, 1, c->sent[f], c->peers[f], f, c->comm, &requests[FACES + f]);
      }
      MPI_Waitall(2 * FACES, requests, statuses);
      break;
    case TRANSPOSE:
      MPI_Alltoallw(c->input, ones, offsets, c->sent, c->output, ones, offsets, c->received,
                    c->comm);
    }
  }
}

static MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

static MPI_Datatype face(int n, int axis, int at) {
  int shape[] = {n + 2, n + 2, n + 2}, count[] = {n, n, n}, start[] = {1, 1, 1};
  count[axis] = 1;
  start[axis] = at;
  MPI_Datatype type;
  MPI_Type_create_subarray(3, shape, count, start, MPI_ORDER_C, MPI_DOUBLE, &type);
  return committed(type);
}

static double *ramp(int length, double first, double step) {
  double *values = malloc(length * sizeof(double));
  for (int i = 0; i < length; i++) values[i] = first + step * i;
  return values;
}

static struct cell make_cell(const char *name) {
  struct cell c = {.name = name, .comm = MPI_COMM_WORLD};
  char kind[32] = "";
  int bytes = 0, n = 1, peer = rank ^ 1;
  sscanf(name, "%31[^:]:%d", kind, &bytes);
  while (n * n * 8 < bytes) n++;
  MPI_Datatype type, column;
  if (strcmp(kind, "column") == 0) {
    c.kind = COLUMN;
    n = bytes / sizeof(float);
    float *input = c.input = malloc(bytes * COLUMN_STRIDE);
    for (int i = 0; i < n * COLUMN_STRIDE; i++) input[i] = i + rank;
    c.output = calloc(bytes, COLUMN_STRIDE);
    MPI_Type_vector(n, 1, COLUMN_STRIDE, MPI_FLOAT, &type);
    c.sent[0] = committed(type);
  } else if (strcmp(kind, "neighbours") == 0) {
    c.kind = NEIGHBOURS;
    n = bytes / sizeof(double);
    c.input = ramp(2 * n, rank, 1);
    c.output = ramp(2 * n, 0, 0);
    int peers[] = {peer, peer}, weights[] = {1, 1};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, peers, weights, 2, peers, weights,
                                   MPI_INFO_NULL, 0, &c.comm);
  } else if (strcmp(kind, "halo-3d") == 0) {
    c.kind = HALO;
    c.output = ramp((n + 2) * (n + 2) * (n + 2), rank, 2);
    for (int f = 0; f < FACES; f++) {
      c.sent[f] = face(n, f / 2, f % 2 ? n : 1);
      c.received[f] = face(n, f / 2, f % 2 ? 0 : n + 1);
      c.peers[f] = f < 2 ? peer : rank;
    }
  } else if (strcmp(kind, "transpose") == 0) {
    c.kind = TRANSPOSE;
    c.input = ramp(2 * n * n, 2 * n * n * rank, 1);
    c.output = ramp(2 * n * n, 0, 0);
    MPI_Type_vector(n, 1, 2 * n, MPI_DOUBLE, &column);
    MPI_Type_create_hvector(n, 1, sizeof(double), column, &type);
    c.sent[0] = c.sent[1] = committed(type);
    MPI_Type_vector(n, n, 2 * n, MPI_DOUBLE, &type);
    c.received[0] = c.received[1] = committed(type);
  } else {
    fail("unknown cell", name);
  }
  c.n = n;
  return c;
}

static int is_right(const struct cell *c) {
  const double *output = c->output;
  int n = c->n, peer = rank ^ 1, side = n + 2, middle = side * side + side + 1;
  int last = (n - 1) * COLUMN_STRIDE;
  switch (c->kind) {
  case COLUMN: return ((const float *)c->output)[last] == last + peer;
  // Whichever way the library pairs the two edges.
  case NEIGHBOURS: return output[0] + output[2 * n - 1] == 2 * n - 1 + 2 * peer;
  case HALO:
    return output[middle + n * side * side] == 2 * middle + peer &&
           output[middle + n] == 2 * middle + rank;
  default: return output[2 * n - 1] == (2 * n - 1) * 2 * n + rank * n;
  }
}

int main(int argc, char **argv) {
  join_job(&argc, &argv);
  if (argc < 4 || size != 2) fail("usage, on two ranks", "regions MODE BATCH_MS CELL...");
  int count = argc - 3;
  double batch_ms = atof(argv[2]);
  struct cell cells[count];
  for (int i = 0; i < count; i++) cells[i] = make_cell(argv[3 + i]);
  for (int i = 0; i < count; i++) measure(loop, &cells[i], batch_ms);
  for (struct cell *c = cells; c < cells + count; c++) {
    double microseconds = measure(loop, c, batch_ms);
    if (!is_right(c)) fail("wrong result", c->name);
    if (rank == 0) printf("%s %g\n", c->name, microseconds);
  }
  MPI_Finalize();
  return 0;
}
