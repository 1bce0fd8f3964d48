! The null send of calls.c from Fortran: through mpi_f08 if F08 is defined, else through `use mpi`.
program calls
#ifdef F08
  use mpi_f08
#define NAME 'null_send_f08'
#else
  use mpi
#define NAME 'null_send_fortran'
#endif
  implicit none
  integer, parameter :: batches = 41, calls_a_batch = 1500
  double precision :: times(batches), data(1), start
  integer :: batch, i, error

  data = 0
  call MPI_Init(error)
  do batch = 1, batches
    start = MPI_Wtime()
    do i = 1, calls_a_batch
      call MPI_Send(data, 1, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, 0, MPI_COMM_WORLD, error)
    end do
    times(batch) = (MPI_Wtime() - start) * 1d9 / calls_a_batch
  end do
  do batch = 1, (batches - 1) / 2
    times(minloc(times, 1)) = huge(start)
  end do
  print '(a, 1x, f0.2)', NAME, minval(times)
  call MPI_Finalize(error)
end program
