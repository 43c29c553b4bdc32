/* An MPI with an ABI of its own, or with PROGRAM a program that uses it. */

#include <stdio.h>

int MPI_Init(int* count, char*** words);
int MPI_Barrier(const char* communicator);

#ifdef PROGRAM
int main(void) { return MPI_Init(NULL, NULL) + MPI_Barrier("world"); }
#else
int MPI_Init(int* count, char*** words) { return count || words; }
int MPI_Barrier(const char* communicator) { return printf("barrier on %s\n", communicator) < 0; }
int PMPI_Barrier(const char* communicator) __attribute__((alias("MPI_Barrier")));
int PMPI_Comm_rank(const char* communicator) { return !communicator; }
#endif
