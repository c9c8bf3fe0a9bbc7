// A libmpi that is the real one, except that it claims to take CUDA pointers and prints some of
// what it is given. It drops the data of MPI_Bcast and MPI_Issend, which it cannot really read.
#include <mpi.h>
#include <stdio.h>

static void show_assertion(const char *call, MPI_Info info) {
  char value[256] = "nothing";
  int found;
  PMPI_Info_get(info, "mpi_assert_memory_alloc_kinds", 255, value, &found);
  printf("%s asserts %s\n", call, value);
  fflush(stdout);
}

static int show_buffer(const char *call, const void *buffer) {
  printf("%s at %lu\n", call, (unsigned long)buffer);
  return fflush(stdout);
}

int MPIX_Query_cuda_support(void) { return 1; }

int MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made) {
  show_assertion("dup", info);
  return PMPI_Comm_dup_with_info(comm, info, made);
}

int MPI_Comm_set_info(MPI_Comm comm, MPI_Info info) {
  show_assertion("set_info", info);
  return PMPI_Comm_set_info(comm, info);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return show_buffer("bcast", buffer);
}

int MPI_Issend(const void *buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
               MPI_Request *request) {
  show_buffer("ssend", buffer);
  return PMPI_Isend(NULL, 0, type, dest, tag, comm, request);
}
