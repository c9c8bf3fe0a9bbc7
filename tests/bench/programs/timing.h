// The batches of timing.ts, in C.
#include <stdlib.h>

#include "job.h"

enum { BATCHES = 3 };

typedef void loop_function(void *cell, long calls);

static double time_loop(loop_function *loop, void *cell, long calls) {
  double start = start_together();
  loop(cell, calls);
  return slowest_ms_since(start);
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double measure(loop_function *loop, void *cell, double batch_ms) {
  long calls = 2;
  double ms[BATCHES];
  for (int kept = 0; kept < BATCHES;) {
    ms[kept] = time_loop(loop, cell, calls);
    if (ms[kept] >= (kept == 0 ? batch_ms : batch_ms / 2)) {
      kept++;
    } else {
      calls *= 2;
      kept = 0;
    }
  }
  qsort(ms, BATCHES, sizeof *ms, ascending);
  return ms[BATCHES / 2] * 1e3 / calls;
}
