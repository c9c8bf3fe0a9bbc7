// What the C twins share. harness.ts describes their arguments and output.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../job.h"

#define WORLD MPI_COMM_WORLD

static void run(int n, int steps);

static inline int share_start(int owner, int total) { return (long)total * owner / size; }

static inline int32_t hash(uint32_t value) {
  value = (value ^ value >> 15) * 0x2c1b3c6du + 1;
  return (value ^ value >> 12) * 0x297a2d39u >> 1;
}

static inline void *zeroed(size_t count, size_t element_bytes) {
  void *memory = calloc(count + 1, element_bytes);
  if (!memory) fail("out of memory", "calloc");
  return memory;
}

static void finish(double start, double part_of_answer) {
  double ms = slowest_ms_since(start), answer;
  MPI_Allreduce(&part_of_answer, &answer, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  if (rank == 0) printf("microseconds %f\nanswer %.17g\n", ms * 1e3, answer);
}

int main(int argc, char **argv) {
  join_job(&argc, &argv);
  if (argc != 3) fail("usage", "PROGRAM SIZE STEPS");
  run(atoi(argv[1]), atoi(argv[2]));
  MPI_Finalize();
  return 0;
}
