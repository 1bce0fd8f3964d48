!     Regions from fixed-form Fortran.
      program regions
      use mpi
      integer error, step
      call MPI_Init(error)
      do step = 1, 3
        call mpiprof_region_begin('step   ')
        call mpiprof_region_begin('solve')
        call MPI_Barrier(MPI_COMM_WORLD, error)
        call mpiprof_region_end()
        call mpiprof_region_end()
      end do
      call MPI_Pcontrol(0)
      call MPI_Barrier(MPI_COMM_WORLD, error)
      call MPI_Pcontrol(1)
      call MPI_Finalize(error)
      contains
      include 'mpiprof.inc'
      end program
