// A C rank for a job whose other ranks run mixed.ts. It makes the same calls, and only those.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

enum { LONG = 100000, RANKS = 3 };
static float wave[LONG];

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm world = MPI_COMM_WORLD, copy, half;
  int rank, count;
  MPI_Comm_rank(world, &rank);

  double numbers[8];
  MPI_Status status;
  MPI_Recv(numbers, 8, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status);
  MPI_Get_count(&status, MPI_DOUBLE, &count);
  printf("C received %d doubles with tag %d, the last %g\n", count, status.MPI_TAG, numbers[2]);
  for (int i = 0; i < LONG; i++) wave[i] = i;
  MPI_Send(wave, LONG, MPI_FLOAT, status.MPI_SOURCE, 6, world);

  double one = rank + 1, sum;
  MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, world);
  MPI_Allreduce(MPI_IN_PLACE, wave, LONG, MPI_FLOAT, MPI_MAX, world);
  printf("C reduced to %g and %g\n", sum, wave[3]);

  int64_t big = INT64_MAX;
  MPI_Request request;
  MPI_Ibcast(&big, 1, MPI_INT64_T, rank, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  int32_t own[] = {rank, rank, rank}, all[6];
  int counts[RANKS] = {1, 2, 3}, offsets[RANKS] = {0, 1, 3};
  MPI_Comm_dup(world, &copy);
  MPI_Gatherv(own, rank + 1, MPI_INT32_T, all, counts, offsets, MPI_INT32_T, 0, copy);
  MPI_Scatterv(all, counts, offsets, MPI_INT32_T, own, rank + 1, MPI_INT32_T, 0, copy);
  MPI_Comm_split(world, rank % 2, 0, &half);
  MPI_Allgather(own, 1, MPI_INT32_T, all, 1, MPI_INT32_T, half);
  printf("C gathered %d and %d\n", all[0], all[1]);

  MPI_Datatype column;
  MPI_Type_vector(1000, 1, 100, MPI_FLOAT, &column);
  MPI_Type_commit(&column);
  for (int i = 0; i < LONG; i++) wave[i] = i;
  MPI_Sendrecv(wave + 1, 1, column, 0, 7, wave + 2, 1, column, 0, 7, world, &status);
  MPI_Bcast(wave + 2, 1, column, rank, world);
  printf("C's column holds %g and %g\n", wave[2], wave[102]);
  MPI_Type_free(&column);
  MPI_Barrier(world);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&half);
  return MPI_Finalize();
}
