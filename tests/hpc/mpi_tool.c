/* Another PMPI tool. It counts MPI_Isend. */

#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request* request) {
    sends++;
    return PMPI_Isend(data, count, type, to, tag, comm, request);
}

int MPI_Init_thread(int* count, char*** words, int level, int* got) {
    sends = 1000;
    return PMPI_Init_thread(count, words, level, got);
}

int MPI_Finalize(void) {
    printf("the tool counted %d\n", sends);
    return PMPI_Finalize();
}
