! The Fortran part of a coupled job. Like hot_shares.c, it ends each of its rounds in a barrier.
module physics
  implicit none
contains
  subroutine flux(total)
    real(8), intent(inout) :: total
    real(8) :: began, now
    integer :: step
    call cpu_time(began)
    now = began
    do while (now - began < 0.1d0)
      include 'hot_flux.inc'
      call cpu_time(now)
    end do
  end subroutine
end module

program coupled
  use mpi
  use physics
  implicit none
  character(16) :: argument
  integer :: round, rounds, ierr
  real(8) :: total = 1
  call MPI_Init(ierr)
  call get_command_argument(1, argument)
  read (argument, *) rounds
  do round = 1, rounds
    call flux(total)
    call MPI_Barrier(MPI_COMM_WORLD, ierr)
  end do
  call MPI_Finalize(ierr)
  if (total < 0) stop 1
end program
