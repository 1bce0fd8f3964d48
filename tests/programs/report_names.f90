! Calls MPI from a public and a private module procedure, and from a contained one.
module grid
  use mpi
  implicit none
  private
  public :: halo
contains
  subroutine halo()
    integer :: error
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call hidden()
  end subroutine

  subroutine hidden()
    integer :: error, value
    value = 0
    call MPI_Bcast(value, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  end subroutine
end module

program names
  use mpi
  use grid
  implicit none
  integer :: error, value, total
  call MPI_Init(error)
  call halo()
  call add_up()
  call MPI_Finalize(error)
contains
  subroutine add_up()
    value = 1
    call MPI_Allreduce(value, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end subroutine
end program
