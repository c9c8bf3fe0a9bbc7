// The twin of kmeans.ts.
#include <math.h>

#include "harness.h"

enum { CENTRES = 8 };

static void assign(const double *points, int length, const double *centres, double *sums) {
  memset(sums, 0, 3 * CENTRES * sizeof(double));
  for (int at = 0; at < length; at += 2) {
    double x = points[at], y = points[at + 1], least = INFINITY;
    int nearest = 0;
    for (int centre = 0; centre < CENTRES; centre++) {
      double dx = x - centres[2 * centre], dy = y - centres[2 * centre + 1];
      double distance = dx * dx + dy * dy;
      if (distance < least) {
        least = distance;
        nearest = centre;
      }
    }
    sums[3 * nearest] += x;
    sums[3 * nearest + 1] += y;
    sums[3 * nearest + 2]++;
  }
}

static void run(int n, int steps) {
  int first = share_start(rank, n), length = 2 * (share_start(rank + 1, n) - first);
  double *points = zeroed(length, sizeof(double));
  double centres[2 * CENTRES], own_sums[3 * CENTRES], sums[3 * CENTRES];
  for (int i = 0; i < length; i++) points[i] = hash(2 * first + i) % 1000;
  for (int i = 0; i < 2 * CENTRES; i++) centres[i] = hash(i) % 1000;

  double start = start_together();
  for (int step = 0; step < steps; step++) {
    assign(points, length, centres, own_sums);
    MPI_Reduce(own_sums, sums, 3 * CENTRES, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    for (int centre = 0; rank == 0 && centre < CENTRES; centre++) {
      double count = sums[3 * centre + 2] > 0 ? sums[3 * centre + 2] : 1;
      centres[2 * centre] = sums[3 * centre] / count;
      centres[2 * centre + 1] = sums[3 * centre + 1] / count;
    }
    MPI_Bcast(centres, 2 * CENTRES, MPI_DOUBLE, 0, WORLD);
  }
  double weighted = 0;
  for (int i = 0; i < 2 * CENTRES; i++) weighted += centres[i] * (i + 1);
  finish(start, weighted / size);
}
