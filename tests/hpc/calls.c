/* Two ranks make one call of each kind. Each rank prints a sum of all that it received. */

#include <mpi.h>
#include <stdio.h>

static int rank, other, out[64], in[64];
static long sum;

static void add(void) {
    for (int index = 0; index < 64; index++) sum = (sum * 3 + in[index]) % 1000003;
}

static void point_to_point(MPI_Comm reversed) {
    MPI_Request requests[3];
    MPI_Status status, statuses[3];
    MPI_Message message;
    int index, count, indices[3];

    if (rank == 0) MPI_Send(out, 3, MPI_INT, 1, 7, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(in, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 2, MPI_INT, rank, 8, in + 4, 9, MPI_INT, rank, 8, reversed, &status);
    sum += status.MPI_SOURCE + status.MPI_TAG;
    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);

    /* The first is cancelled, so the second gets the first message. They end out of order. */
    MPI_Irecv(in + 16, 8, MPI_INT, other, 9, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(in + 24, 8, MPI_INT, other, 9, MPI_COMM_WORLD, &requests[1]);
    MPI_Irecv(in + 32, 8, MPI_INT, other, 9, MPI_COMM_WORLD, &requests[2]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Ssend(out, 4, MPI_INT, other, 9, MPI_COMM_WORLD);
    MPI_Rsend(out, 5, MPI_INT, other, 9, MPI_COMM_WORLD);
    MPI_Waitany(1, &requests[2], &index, MPI_STATUS_IGNORE);
    MPI_Waitsome(3, requests, &count, indices, statuses);

    MPI_Recv_init(in + 40, 8, MPI_INT, MPI_ANY_SOURCE, 10, MPI_COMM_WORLD, &requests[0]);
    MPI_Ssend_init(out, 6, MPI_INT, other, 10, MPI_COMM_WORLD, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    if (rank == 0) MPI_Send(out, 7, MPI_INT, 1, 11, MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Probe(0, 11, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Mprobe(0, MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in + 48, 16, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    add();
}

static void collectives(MPI_Comm reversed) {
    int counts[] = {2, 3}, offsets[] = {0, 8}, received[] = {2 + rank, 2 + rank}, two = 2, yes = 1;
    MPI_Datatype triple;
    MPI_Request request;
    MPI_Comm ring;

    MPI_Type_vector(3, 1, 2, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Bcast(in, 2, triple, 0, reversed);
    MPI_Allreduce(MPI_IN_PLACE, in, 5, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    /* What a rank does not use is invalid. */
    if (rank == 0) MPI_Gatherv(MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, in, counts, offsets, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Gatherv(out, 3, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
    MPI_Scatter(out, 4, rank == 1 ? MPI_INT : MPI_DATATYPE_NULL, in + 16, 4, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Alltoallv(out, counts, offsets, MPI_INT, in + 32, received, offsets, MPI_INT, MPI_COMM_WORLD);
    MPI_Ireduce_scatter_block(out, in + 48, 3, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    add();
    MPI_Cart_create(MPI_COMM_WORLD, 1, &two, &yes, 0, &ring);
    MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, ring);
    MPI_Comm_free(&ring);
}

static void windows_and_files(void) {
    MPI_Win window;
    MPI_File file;
    int* memory;

    MPI_Win_allocate(64, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 6, MPI_INT, other, 0, 6, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Get(in, 2, MPI_INT, other, 0, 2, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 32 * rank, out, 8, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at(file, 40, in + 8, 32, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    add();
}

int main(int count, char** words) {
    MPI_Comm reversed;

    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;
    for (int index = 0; index < 64; index++) out[index] = 100 * rank + index;
    MPI_Comm_split(MPI_COMM_WORLD, 0, other, &reversed);
    point_to_point(reversed);
    collectives(reversed);
    windows_and_files();
    MPI_Finalize();
    printf("rank %d: %ld\n", rank, sum);
    return 0;
}
