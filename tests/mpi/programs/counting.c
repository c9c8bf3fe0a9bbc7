// A libmpi that is the real one, but counts the names that it is asked for, and the messages and
// bytes that it is given to send. What its own collectives send is not among them.
#include <mpi.h>

static int counts[3];

int counted(int which) { return counts[which]; }

static void add(int count, MPI_Datatype type) {
  int bytes;
  PMPI_Type_size(type, &bytes);
  counts[1]++;
  counts[2] += count * bytes;
}

int MPI_Lookup_name(const char *service, MPI_Info info, char *port) {
  counts[0]++;
  return PMPI_Lookup_name(service, info, port);
}

int MPI_Send(const void *from, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
  add(count, type);
  return PMPI_Send(from, count, type, dest, tag, comm);
}

int MPI_Isend(const void *from, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
  add(count, type);
  return PMPI_Isend(from, count, type, dest, tag, comm, request);
}
