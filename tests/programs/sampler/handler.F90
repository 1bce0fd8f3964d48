! Sends that fail under an error handler of the program's own, and one that succeeds.
module errors
  use mpi
  implicit none
  integer :: handled = 0
contains
  subroutine count_error(comm, code)
    integer :: comm, code
    if (comm == MPI_COMM_WORLD .and. code /= MPI_SUCCESS) handled = handled + 1
  end subroutine
end module

program handler
  use errors
  implicit none
  integer :: own, error, sent(50), got(50)

  sent = 0
  call MPI_Init(error)
  call MPI_Comm_create_errhandler(count_error, own, error)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, own, error)
  call MPI_Send(sent, 50, MPI_INTEGER, 5, 0, MPI_COMM_WORLD, error)
  call MPI_Send(sent, 50, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD, error)
  call MPI_Sendrecv(sent, 2, MPI_INTEGER, 0, 0, got, 50, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, &
                    MPI_STATUS_IGNORE, error)
  if (handled /= 2) error stop 'the handler did not run'
  call MPI_Finalize(error)
end program
