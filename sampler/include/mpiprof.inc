!     Names parts of a Fortran program, as mpiprof.h does for C. Include
!     it after CONTAINS in a module or program, in free or fixed form:
!
!         call mpiprof_region_begin('solve')
!         ...
!         call mpiprof_region_end()
!       contains
!         include 'mpiprof.inc'
!
!     There is nothing to link, and it does nothing without mpiprof.
      subroutine mpiprof_region_begin(name)
        character(len=*), intent(in) :: name
        call mpiprof_control(1836085505, name)
      end subroutine

      subroutine mpiprof_region_end()
        call mpiprof_control(1836085506, ' ')
      end subroutine

      subroutine mpiprof_control(level, name)
        use, intrinsic :: iso_c_binding, only: c_int
        integer, intent(in) :: level
        character(len=*), intent(in) :: name
        integer(c_int) :: l, n
        interface
          subroutine mpiprof_c(l, s, n) bind(c, name='MPI_Pcontrol')
            use, intrinsic :: iso_c_binding, only: c_char, c_int
            integer(c_int), value :: l, n
            character(kind=c_char) :: s(*)
          end subroutine
        end interface
        l = int(level, c_int)
        n = int(len_trim(name), c_int)
        call mpiprof_c(l, name, n)
      end subroutine
