// The twin of particles.ts.
#include "harness.h"

static const double TIME_STEP = 1e-6;

static void add_forces(const double *own, int length, const double *visitors, int visitors_length,
                       double *forces) {
  for (int i = 0; i < length; i += 2) {
    double x = own[i], y = own[i + 1], force_x = 0, force_y = 0;
    for (int j = 0; j < visitors_length; j += 2) {
      double dx = x - visitors[j], dy = y - visitors[j + 1];
      double strength = 1 / (dx * dx + dy * dy + 1);
      force_x += strength * dx;
      force_y += strength * dy;
    }
    forces[i] += force_x;
    forces[i + 1] += force_y;
  }
}

static void run(int n, int steps) {
  int first = share_start(rank, n), length = 2 * (share_start(rank + 1, n) - first);
  int left = (rank + size - 1) % size, right = (rank + 1) % size, room = 2 * (n / size + 1);
  double *own = zeroed(length, sizeof(double)), *forces = zeroed(length, sizeof(double));
  double *arrivals[] = {zeroed(room, sizeof(double)), zeroed(room, sizeof(double))};
  for (int i = 0; i < length; i++) own[i] = hash(2 * first + i) / 2147483648.0;

  double start = start_together();
  for (int step = 0; step < steps; step++) {
    memset(forces, 0, length * sizeof(double));
    add_forces(own, length, own, length, forces);
    double *visitors = own;
    for (int hop = 1, count = length; hop < size; hop++) {
      MPI_Status status;
      MPI_Sendrecv(visitors, count, MPI_DOUBLE, right, 0, arrivals[hop % 2], room, MPI_DOUBLE, left,
                   0, WORLD, &status);
      MPI_Get_count(&status, MPI_DOUBLE, &count);
      visitors = arrivals[hop % 2];
      add_forces(own, length, visitors, count, forces);
    }
    for (int i = 0; i < length; i++) own[i] += TIME_STEP * forces[i];
  }
  double squares = 0;
  for (int i = 0; i < length; i++) squares += own[i] * own[i];
  finish(start, squares);
}
