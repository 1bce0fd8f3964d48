! same.c through the binding that is defined: MPIF_H, USE_MPI or USE_MPI_F08.
program same
#if defined(USE_MPI_F08)
  use mpi_f08
#define REQUEST type(MPI_Request)
#else
#define REQUEST integer
#endif
#if defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  integer :: rank, ranks, i, total, error, class, ignored
  integer, asynchronous :: sent(3), got(3)
  REQUEST :: requests(2)

  sent = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  do i = 1, 10
    call MPI_Irecv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(sent, 2, MPI_INTEGER, mod(rank + 1, ranks), 0, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  end do
  total = rank + 1
  error = 77
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (error /= 0 .or. total /= ranks * (ranks + 1) / 2) error stop 'wrong sum'
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
  call MPI_Send(sent, 1, MPI_INTEGER, ranks + 5, 0, MPI_COMM_WORLD, error)
  call MPI_Error_class(error, class, ignored)
  if (class /= MPI_ERR_RANK) error stop 'wrong error class'
  call MPI_Finalize(error)
end program
