! Included by hot_flux.f90.
do step = 1, 400000; total = sqrt(total + step); end do ! the Fortran hot line
