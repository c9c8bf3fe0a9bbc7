// A libmpi that is the real one, but says when it is used in a way that the standard, or another
// network, does not allow. With HIDE_STORE set, it has no name service.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static _Atomic int inside;

static void complain(const char *fault) {
  printf("fault: %s\n", fault);
  fflush(stdout);
}

static void check_length(int count, MPI_Datatype type) {
  MPI_Count bytes;
  PMPI_Type_size_x(type, &bytes);
  if (bytes * count >= (MPI_Count)1 << 32) complain("a receive of 4 GiB");
}

int MPI_Recv(void *to, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
  check_length(count, type);
  return PMPI_Recv(to, count, type, source, tag, comm, status);
}

int MPI_Irecv(void *to, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
              MPI_Request *request) {
  check_length(count, type);
  return PMPI_Irecv(to, count, type, source, tag, comm, request);
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  int own = from == MPI_IN_PLACE, ranks;
  PMPI_Allreduce(&own, &ranks, 1, MPI_INT, MPI_SUM, comm);
  if (ranks == 1) complain("MPI_IN_PLACE on one rank");
  return PMPI_Allreduce(from, to, count, type, op, comm);
}

int MPI_Comm_set_info(MPI_Comm comm, MPI_Info info) {
  PMPI_Barrier(comm);
  return PMPI_Comm_set_info(comm, info);
}

int MPI_Barrier(MPI_Comm comm) {
  inside++;
  int code = PMPI_Barrier(comm);
  inside--;
  return code;
}

int MPI_Abort(MPI_Comm comm, int code) {
  if (inside) complain("MPI_Abort during another thread's call");
  return PMPI_Abort(comm, code);
}

int MPI_Publish_name(const char *service, MPI_Info info, const char *port) {
  return getenv("HIDE_STORE") ? MPI_ERR_OTHER : PMPI_Publish_name(service, info, port);
}
