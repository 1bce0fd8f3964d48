! A module that hazards.c loads once MPI has started, as Python does.
subroutine barriers() bind(c)
  use mpi
  implicit none
  integer :: i, error
  do i = 1, 10
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end do
  if (error /= 0) error stop 'no barrier'
end subroutine
