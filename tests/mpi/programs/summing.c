// A C rank for a job whose other ranks run summing.ts.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double one = 1, sum;
  MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return MPI_Finalize();
}
