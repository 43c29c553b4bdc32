/* The MPI program that the manual's commands profile. Each step has a message and a sum. */

#include <mpi.h>

int main(int count, char **words) {
    int rank, size;
    double value = 1;

    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 8; step++) {
        MPI_Sendrecv_replace(&value, 1, MPI_DOUBLE, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
