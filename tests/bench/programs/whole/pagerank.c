// The twin of pagerank.ts.
#include <math.h>

#include "harness.h"

enum { LINKS_TO_A_PAGE = 16 };
static const double DAMPING = 0.85;

static double score(const double *given, const int *sources, const int *links_out, int pages,
                    double *scores, double *giving) {
  double change = 0;
  for (int page = 0; page < pages; page++) {
    double sum = 0;
    for (int i = 0; i < LINKS_TO_A_PAGE; i++) sum += given[sources[page * LINKS_TO_A_PAGE + i]];
    double value = 1 - DAMPING + DAMPING * sum;
    change += fabs(value - scores[page]);
    scores[page] = value;
    giving[page] = value / links_out[page];
  }
  return change;
}

static void run(int n, int steps) {
  int counts[size], offsets[size];
  for (int owner = 0; owner < size; owner++) {
    offsets[owner] = share_start(owner, n);
    counts[owner] = share_start(owner + 1, n) - offsets[owner];
  }
  int first = offsets[rank], pages = counts[rank];
  int *sources = zeroed(n * LINKS_TO_A_PAGE, sizeof(int)), *links_out = zeroed(n, sizeof(int));
  for (int page = 0; page < n; page++) links_out[page] = 1;
  for (int link = 0; link < n * LINKS_TO_A_PAGE; link++) {
    sources[link] = hash(link) % n;
    links_out[sources[link]]++;
  }
  double *scores = zeroed(pages, sizeof(double)), *giving = zeroed(pages, sizeof(double));
  double *given = zeroed(n, sizeof(double));

  double start = start_together(), total_change = 0;
  for (int step = 0; step < steps; step++) {
    MPI_Allgatherv(giving, pages, MPI_DOUBLE, given, counts, offsets, MPI_DOUBLE, WORLD);
    double change =
        score(given, sources + first * LINKS_TO_A_PAGE, links_out + first, pages, scores, giving);
    MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    total_change += change;
  }
  double weighted = 0;
  for (int page = 0; page < pages; page++) weighted += scores[page] * ((first + page) % 7);
  finish(start, weighted + total_change / size);
}
