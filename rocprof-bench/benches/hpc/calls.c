/* One rank calls MPI with itself as the partner, so that no time goes on waiting. */

#include <mpi.h>

#include "batches.h"

static double out, in;
static MPI_Request never;

static void message(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

static void collective(void) { MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

static void poll_in_vain(void) {
    int is_done;
    MPI_Test(&never, &is_done, MPI_STATUS_IGNORE);
}

int main(void) {
    MPI_Init(NULL, NULL);
    print_time(message, 3);
    print_time(collective, 1);
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &never);
    print_time(poll_in_vain, 1);
    MPI_Cancel(&never);
    MPI_Wait(&never, MPI_STATUS_IGNORE);
    fflush(stdout);
    /* A peer's report is not a figure. */
    return !freopen("/dev/null", "w", stdout) || MPI_Finalize();
}
