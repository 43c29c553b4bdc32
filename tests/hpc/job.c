/* Small MPI jobs. The first argument chooses one. With MARKED, it links rocprof and has regions. */

#define _DEFAULT_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef MARKED
#include <rocprof.h>
#else
#define ROCPROF_SCOPE(name)
#endif

static int rank, size;

static void work(int micros) {
    ROCPROF_SCOPE("work");
    usleep(micros);
}

/* The ranks are a chain, with no collective. */
static void exchange(void) {
    ROCPROF_SCOPE("halo");
    int neighbours[] = {rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL};
    double out[16] = {0}, in[2][16];
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int side = 0; side < 2; side++) {
        MPI_Irecv(in[side], 16, MPI_DOUBLE, neighbours[side], 0, MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(out, 16, MPI_DOUBLE, neighbours[side], 0, MPI_COMM_WORLD, &requests[2 + side]);
    }
    MPI_Waitall(4, requests, statuses);
}

static void chain(int slow_rank) {
    for (int step = 0; step < 30; step++) {
        ROCPROF_SCOPE("step");
        work(rank == slow_rank ? 40000 : 5000);
        exchange();
    }
}

#ifdef _OPENMP
/* One thread of each team works, so the others wait for longer than the region lasts. */
static void teams(int slow_rank) {
    for (int step = 0; step < 20; step++) {
#pragma omp parallel num_threads(4)
#pragma omp master
        usleep(rank == slow_rank ? 40000 : 5000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
#endif

/* Prints how often rank 1 polled. */
static void polling(void) {
    int value = 0, is_done = 0;
    long polls = 0;
    MPI_Request request;
    if (rank == 0) {
        work(300000);
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    /* These polls are between work. */
    for (; polls < 20; polls++) {
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        usleep(1000);
    }
    for (is_done = 0; !is_done; polls++) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    printf("%ld\n", polls);
}

static void print_class(int code) {
    int class;
    MPI_Error_class(code, &class);
    if (rank == 1) printf("%d ", class);
}

static void errors(void) {
    int values[4] = {0};
    MPI_Request request;
    MPI_Status* volatile ignored = MPI_STATUSES_IGNORE;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    print_class(MPI_Send(values, 1, MPI_INT, 99, 0, MPI_COMM_WORLD));
    print_class(MPI_Send(values, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD));
    print_class(MPI_Bcast(values, -1, MPI_INT, 0, MPI_COMM_WORLD));
    for (int message = 0; message < 3 && rank == 0; message++) MPI_Send(values, 4, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) {
        print_class(MPI_Recv(values, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        MPI_Irecv(values, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        print_class(MPI_Waitall(1, &request, ignored));
        print_class(MPI_Recv(values, 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
}

/* Rank 1 fails, while rank 0 waits for it and the others for rank 0. */
static void fail(int is_killed) {
    int value = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) {
        work(20000);
        if (is_killed) raise(SIGKILL);
        MPI_Abort(MPI_COMM_WORLD, 42);
    }
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void* talk(void* tag) {
    int out = 0, in;
    MPI_Request request;
    for (int message = 0; message < 200; message++) {
        MPI_Irecv(&in, 1, MPI_INT, 1 - rank, *(int*)tag, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_INT, 1 - rank, *(int*)tag, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void threads(void) {
    int tags[] = {1, 2};
    pthread_t thread;
    pthread_create(&thread, NULL, talk, &tags[0]);
    talk(&tags[1]);
    pthread_join(thread, NULL);
}

#ifdef MARKED
/* The profile starts after MPI has, and the ranks pause it at different steps. */
static void late(void) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    rocprof_options options = ROCPROF_OPTIONS_INIT;
    options.output = "job/%pid%.rocprof";
    if (rocprof_start(&options) != ROCPROF_OK) abort();
    for (int step = 0; step < 10; step++) {
        if (step == 2 + rank) rocprof_pause();
        if (step == 4 + rank) rocprof_resume();
        exchange();
        MPI_Barrier(copy);
    }
}
#endif

int main(int count, char** words) {
    int level;
    MPI_Init_thread(&count, &words, strcmp(words[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(words[1], "chain")) chain(atoi(words[2]));
    if (!strcmp(words[1], "poll")) polling();
    if (!strcmp(words[1], "errors")) errors();
    if (!strcmp(words[1], "abort")) fail(0);
    if (!strcmp(words[1], "kill")) fail(1);
    if (!strcmp(words[1], "threads")) threads();
#ifdef _OPENMP
    if (!strcmp(words[1], "teams")) teams(atoi(words[2]));
#endif
#ifdef MARKED
    if (!strcmp(words[1], "late")) late();
#endif
    return MPI_Finalize();
}
