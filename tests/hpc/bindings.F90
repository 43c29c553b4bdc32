! The same calls through mpif.h, `use mpi` or `use mpi_f08`, as BINDING is 1, 2 or 3.
program bindings
#if BINDING == 2
    use mpi
#elif BINDING == 3
    use mpi_f08
#endif
    implicit none
#if BINDING == 1
    include 'mpif.h'
#endif
#if BINDING == 3
    type(MPI_Request) :: requests(1)
#else
    integer :: requests(1)
#endif
    integer :: rank, error
    double precision :: sent(3), received(8)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    sent = rank + 1
    received = 0
    call MPI_Irecv(received, 8, MPI_DOUBLE_PRECISION, 1 - rank, 5, MPI_COMM_WORLD, requests(1), error)
    call MPI_Send(sent, 3, MPI_DOUBLE_PRECISION, 1 - rank, 5, MPI_COMM_WORLD, error)
    call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, error)
    call MPI_Waitall(0, requests, MPI_STATUSES_IGNORE, error)
    call MPI_Allreduce(MPI_IN_PLACE, received, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Finalize(error)
    print '(i0)', nint(sum(received(1:2)))
end program
