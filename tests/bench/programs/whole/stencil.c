// The twin of stencil.ts.
#include "harness.h"

static double relax(const double *restrict plate, double *restrict next, int rows, int n) {
  double change = 0;
  for (int row = 1; row <= rows; row++) {
    for (int at = row * n + 1; at < (row + 1) * n - 1; at++) {
      double value = 0.25 * (plate[at - n] + plate[at + n] + plate[at - 1] + plate[at + 1]);
      double difference = value - plate[at];
      change += difference * difference;
      next[at] = value;
    }
  }
  return change;
}

static void run(int n, int steps) {
  int rows = share_start(rank + 1, n) - share_start(rank, n), length = (rows + 2) * n;
  int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
  double *plate = zeroed(length, sizeof(double)), *next = zeroed(length, sizeof(double));
  for (int at = 0; at < length; at++) plate[at] = next[at] = rank == 0 && at < n ? 100 : 1;

  double start = start_together(), total_change = 0;
  for (int step = 0; step < steps; step++) {
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(plate, n, MPI_DOUBLE, up, 1, WORLD, &requests[0]);
    MPI_Irecv(plate + (rows + 1) * n, n, MPI_DOUBLE, down, 0, WORLD, &requests[1]);
    MPI_Isend(plate + n, n, MPI_DOUBLE, up, 0, WORLD, &requests[2]);
    MPI_Isend(plate + rows * n, n, MPI_DOUBLE, down, 1, WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
    double change = relax(plate, next, rows, n), *old = plate;
    MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    total_change += change;
    plate = next;
    next = old;
  }
  double heat = 0;
  for (int at = n; at < (rows + 1) * n; at++) heat += plate[at];
  finish(start, heat + total_change / size);
}
