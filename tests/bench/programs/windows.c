// The cells of windows.ts: `windows MODE BATCH_MS CELL...`.
#include <string.h>

#include "timing.h"

struct cell {
  const char *name;
  enum { PUT, GET, FETCH_AND_OP, LOCKED_PUT, ACCUMULATE, KINDS } kind;
  int n, calls;
  double *data, *local;
  MPI_Win window;
};

static void loop(void *cell, long calls) {
  struct cell *c = cell;
  int peer = rank ^ 1, n = c->n, one = 1, old;
  while (calls-- > 0) {
    switch (c->kind) {
    case PUT:
      MPI_Put(c->data, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, c->window);
      MPI_Win_fence(0, c->window);
      break;
    case GET:
      MPI_Get(c->data, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, c->window);
      MPI_Win_fence(0, c->window);
      break;
    case FETCH_AND_OP:
      MPI_Fetch_and_op(&one, &old, MPI_INT, peer, 0, MPI_SUM, c->window);
      MPI_Win_flush(peer, c->window);
      c->calls = old + 1;
      break;
    case LOCKED_PUT:
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, c->window);
      MPI_Put(c->data, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, c->window);
      MPI_Win_unlock(peer, c->window);
      break;
    default:
      MPI_Accumulate(c->data, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, MPI_SUM, c->window);
      MPI_Win_flush(peer, c->window);
      c->calls++;
    }
  }
}

static int is_atomic(const struct cell *c) {
  return c->kind == FETCH_AND_OP || c->kind == ACCUMULATE;
}

static struct cell make_cell(const char *name) {
  const char *kinds[] = {"put", "get", "fetchAndOp", "locked-put", "accumulate"};
  struct cell c = {.name = name};
  char kind[32] = "";
  int bytes = 8;
  sscanf(name, "%31[^:]:%d", kind, &bytes);
  while (c.kind < KINDS && strcmp(kind, kinds[c.kind]) != 0) c.kind++;
  if (c.kind == KINDS) fail("unknown cell", name);
  c.n = bytes / sizeof(double);
  c.data = malloc(bytes);
  // Whole pairs of cache lines, so that the two ranks' parts share none.
  MPI_Win_allocate((bytes + 127) / 128 * 128, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &c.local, &c.window);
  for (int i = 0; i < c.n; i++) {
    c.data[i] = rank + 1;
    c.local[i] = c.kind == GET ? rank + 1 : 0;
  }
  if (is_atomic(&c)) MPI_Win_lock_all(0, c.window);
  else if (c.kind != LOCKED_PUT) MPI_Win_fence(0, c.window);
  MPI_Barrier(MPI_COMM_WORLD);
  return c;
}

static int is_right(const struct cell *c) {
  if (c->kind == FETCH_AND_OP) return *(int *)c->local == c->calls;
  double last = (c->kind == GET ? c->data : c->local)[c->n - 1];
  return last == ((rank ^ 1) + 1.0) * (c->calls ? c->calls : 1);
}

int main(int argc, char **argv) {
  join_job(&argc, &argv);
  if (argc < 4 || size != 2) fail("usage, on two ranks", "windows MODE BATCH_MS CELL...");
  int count = argc - 3;
  double batch_ms = atof(argv[2]);
  struct cell cells[count];
  for (int i = 0; i < count; i++) cells[i] = make_cell(argv[3 + i]);
  for (int i = 0; i < count; i++) measure(loop, &cells[i], batch_ms);
  for (struct cell *c = cells; c < cells + count; c++) {
    double microseconds = measure(loop, c, batch_ms);
    if (is_atomic(c)) MPI_Win_unlock_all(c->window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!is_right(c)) fail("wrong result", c->name);
    if (rank == 0) printf("%s %g\n", c->name, microseconds);
    MPI_Win_free(&c->window);
  }
  MPI_Finalize();
  return 0;
}
