// A rank's place in the job, and its clock.
#include <mpi.h>
#include <stdio.h>

static int rank, size;

static inline void join_job(int *argc, char ***argv) {
  MPI_Init(argc, argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static inline void fail(const char *what, const char *name) {
  fprintf(stderr, "rank %d: %s: %s\n", rank, what, name);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static inline double start_together(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

static inline double slowest_ms_since(double start) {
  double ms = (MPI_Wtime() - start) * 1e3;
  MPI_Allreduce(MPI_IN_PLACE, &ms, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return ms;
}
