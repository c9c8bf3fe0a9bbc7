// A libmpi that is the real one, except that it takes the stand-in's device pointers, and says so.
// As with real ones, only some calls do: a device pointer crashes any other.
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

static int taken;

int device_pointers_taken(void) { return taken; }

int MPIX_Query_cuda_support(void) { return 1; }

static void *reach(const void *buffer) {
  static void *(*backing_of)(const void *);
  if (!backing_of) {
    backing_of = dlsym(dlopen(getenv("MPI4DENO_LIBCUDART"), RTLD_NOW), "standInBacking");
  }
  void *backing = backing_of(buffer);
  taken += backing != buffer;
  return backing;
}

#define BLOCK int count, MPI_Datatype type
#define ENVELOPE int peer, int tag, MPI_Comm comm

#define START_SEND(NAME)                                                    \
  int NAME(const void *from, BLOCK, ENVELOPE, MPI_Request *request) {       \
    return P##NAME(reach(from), count, type, peer, tag, comm, request);     \
  }
START_SEND(MPI_Isend)
START_SEND(MPI_Issend)

int MPI_Send(const void *from, BLOCK, ENVELOPE) {
  return PMPI_Send(reach(from), count, type, peer, tag, comm);
}

int MPI_Irecv(void *to, BLOCK, ENVELOPE, MPI_Request *request) {
  return PMPI_Irecv(reach(to), count, type, peer, tag, comm, request);
}

int MPI_Mrecv(void *to, BLOCK, MPI_Message *message, MPI_Status *status) {
  return PMPI_Mrecv(reach(to), count, type, message, status);
}

int MPI_Imrecv(void *to, BLOCK, MPI_Message *message, MPI_Request *request) {
  return PMPI_Imrecv(reach(to), count, type, message, request);
}

int MPI_Bcast(void *buffer, BLOCK, int root, MPI_Comm comm) {
  return PMPI_Bcast(reach(buffer), count, type, root, comm);
}

int MPI_Reduce(const void *from, void *to, BLOCK, MPI_Op op, int root, MPI_Comm comm) {
  return PMPI_Reduce(reach(from), reach(to), count, type, op, root, comm);
}

#define FOLD(NAME)                                                          \
  int NAME(const void *from, void *to, BLOCK, MPI_Op op, MPI_Comm comm) {   \
    return P##NAME(reach(from), reach(to), count, type, op, comm);          \
  }
FOLD(MPI_Allreduce)
FOLD(MPI_Scan)

#define BLOCKS const void *from, BLOCK, void *to, int to_count, MPI_Datatype to_type
#define REACHED reach(from), count, type, reach(to), to_count, to_type

int MPI_Gather(BLOCKS, int root, MPI_Comm comm) { return PMPI_Gather(REACHED, root, comm); }
int MPI_Scatter(BLOCKS, int root, MPI_Comm comm) { return PMPI_Scatter(REACHED, root, comm); }
int MPI_Allgather(BLOCKS, MPI_Comm comm) { return PMPI_Allgather(REACHED, comm); }
int MPI_Alltoall(BLOCKS, MPI_Comm comm) { return PMPI_Alltoall(REACHED, comm); }
