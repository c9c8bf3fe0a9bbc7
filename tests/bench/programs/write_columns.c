// Writes a matrix of doubles, of which each rank holds a block of columns, with MPI_File_write_all.
// Prints the median milliseconds of the slowest rank. tests/bench/files.ts does the same.
//
//   mpiexec -n RANKS write_columns PATH ROWS COLUMNS_PER_RANK REPEATS
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  if (argc != 5) MPI_Abort(MPI_COMM_WORLD, 2);
  int rank, size, rows = atoi(argv[2]), columns = atoi(argv[3]), repeats = atoi(argv[4]);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int shape[] = {rows, columns * size}, count[] = {rows, columns}, start[] = {0, columns * rank};
  double *block = malloc(sizeof(double) * rows * columns), times[repeats + 1];
  for (int i = 0; i < rows * columns; i++) block[i] = i / columns * shape[1] + start[1] + i % columns;

  MPI_Datatype view;
  MPI_Type_create_subarray(2, shape, count, start, MPI_ORDER_C, MPI_DOUBLE, &view);
  MPI_Type_commit(&view);
  MPI_File file;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, 0, MPI_DOUBLE, view, "native", MPI_INFO_NULL);

  // The first write warms up, and is left out.
  for (int repeat = 0; repeat <= repeats; repeat++) {
    MPI_File_seek(file, 0, MPI_SEEK_SET);
    MPI_Barrier(MPI_COMM_WORLD);
    double begin = MPI_Wtime();
    MPI_File_write_all(file, block, rows * columns, MPI_DOUBLE, MPI_STATUS_IGNORE);
    double milliseconds = (MPI_Wtime() - begin) * 1e3;
    MPI_Allreduce(&milliseconds, &times[repeat], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  qsort(times + 1, repeats, sizeof(double), ascending);
  if (rank == 0) printf("%f\n", times[1 + repeats / 2]);
  MPI_File_close(&file);
  MPI_Finalize();
}
