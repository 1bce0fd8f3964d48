AC_PREREQ([2.69])
AC_INIT([mpiprof], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([common/rank_file.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl LD_PRELOAD, plugstack.conf and systemd's units have no way to quote these.
AS_CASE(["$prefix$exec_prefix$bindir$libdir$sysconfdir"], [*[[\ :\#%\&\|]]*],
    [AC_MSG_ERROR([Slurm and the loader cannot use a folder whose name has a space or any of :@%:@%&|])])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_MKDIR_P
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes"
AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

dnl MPIPROF_NEED(VARIABLE, MODULE, DEBIAN_PACKAGE): all that is missing is reported at once.
missing=""
AC_DEFUN([MPIPROF_NEED], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing $3"])])
MPIPROF_NEED([YAML], [yaml-0.1], [libyaml-dev])
MPIPROF_NEED([ZSTD], [libzstd], [libzstd-dev])
MPIPROF_NEED([ZLIB], [zlib], [zlib1g-dev])
MPIPROF_NEED([GLIB], [glib-2.0 >= 2.56], [libglib2.0-dev])
MPIPROF_NEED([GMIME], [gmime-3.0], [libgmime-3.0-dev])
MPIPROF_NEED([JANSSON], [jansson], [libjansson-dev])
MPIPROF_NEED([DW], [libdw libelf], [libdw-dev])
MPIPROF_NEED([SQLITE], [sqlite3], [libsqlite3-dev])
MPIPROF_NEED([HWLOC], [hwloc >= 2.1], [libhwloc-dev])
MPIPROF_NEED([PAPI], [papi], [libpapi-dev])
AC_CHECK_LIB([iberty], [cplus_demangle], [AC_SUBST([DEMANGLE_LIBS], [-liberty])],
    [missing="$missing libiberty-dev"])
AS_IF([test -n "$missing"],
    [AC_MSG_ERROR([libraries are missing. On Debian: apt-get install$missing])])

dnl PAPI is loaded at run time, by the name that linking it would have recorded.
AC_CHECK_TOOL([OBJDUMP], [objdump])
papi_soname=$($OBJDUMP -p "$($PKG_CONFIG --variable=libdir papi)/libpapi.so" | sed -n 's/^ *SONAME *//p')
AC_DEFINE_UNQUOTED([PAPI_SONAME], ["${papi_soname:-libpapi.so}"], [The PAPI library to load.])

dnl A rank starts the collector, in the job's environment or container. With its libraries linked
dnl in, it starts in half the time and cannot meet other versions of them there.
AC_ARG_ENABLE([static-collector], [AS_HELP_STRING([--disable-static-collector],
    [link the collector to shared libraries, even where static ones are installed])])
COLLECTOR_LIBS="$GLIB_LIBS $ZSTD_LIBS $YAML_LIBS $DW_LIBS"
static_collector=no
AS_IF([test "x$enable_static_collector" != xno], [
    archives=$($PKG_CONFIG --static --libs glib-2.0 libzstd yaml-0.1 libdw libelf |
        tr ' ' '\n' | grep -vxE -e '-l(m|dl|pthread|rt)' | tr '\n' ' ')
    archives="-Wl,--gc-sections,-Bstatic $archives -Wl,-Bdynamic"
    LIBS="$archives -ldl -lm -lpthread"
    AC_LINK_IFELSE([AC_LANG_PROGRAM(
        [[int g_key_file_new(void), ZSTD_createCCtx(void), dwarf_begin_elf(void);]],
        [[return g_key_file_new() + ZSTD_createCCtx() + dwarf_begin_elf();]])],
        [COLLECTOR_LIBS=$archives; static_collector=yes])
    LIBS=""])
AC_SUBST([COLLECTOR_LIBS])

otf2="no (needs libopen-trace-format2-dev, version 3)"
AC_CHECK_HEADER([otf2/otf2.h],
    [for name in open-trace-format2 otf2; do
        AC_CHECK_LIB([$name], [OTF2_EvtWriter_NonBlockingCollectiveRequest],
            [OTF2_LIBS="-l$name"; otf2=yes; break])
    done])
AC_SUBST([OTF2_LIBS])
AS_IF([test "$otf2" = yes], [AC_DEFINE([HAVE_OTF2], [1], [Traces can be exported as OTF2.])])

AC_ARG_WITH([slurm], [AS_HELP_STRING([--with-slurm=PREFIX], [where Slurm is installed])])
AS_CASE([$with_slurm], [/*],
    [SLURM_CFLAGS="-I$with_slurm/include"
     SLURM_LIBS="-L$with_slurm/lib -L$with_slurm/lib64"])
plugin="no (needs libslurm-dev, or --with-slurm=PREFIX)"
saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $SLURM_CFLAGS"
AS_IF([test "x$with_slurm" != xno], [AC_CHECK_HEADER([slurm/spank.h], [plugin=yes])])
CPPFLAGS=$saved_CPPFLAGS
AC_SUBST([SLURM_CFLAGS])
AC_SUBST([SLURM_LIBS], ["$SLURM_LIBS -lslurm"])
AM_CONDITIONAL([HAVE_SLURM], [test "$plugin" = yes])

PKG_CHECK_MODULES([CHECK], [check], [unit_tests=yes], [unit_tests="no (needs check)"])
AM_CONDITIONAL([HAVE_CHECK], [test "$unit_tests" = yes])

dnl Manual pages are made by running the commands.
AC_ARG_VAR([LOWDOWN], [makes the manual pages; empty for none])
AS_IF([test "$cross_compiling" = no && test -z "${LOWDOWN+set}"],
    [AC_CHECK_PROG([LOWDOWN], [lowdown], [lowdown])])
man_pages=${LOWDOWN:+yes}

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([mpiprof $PACKAGE_VERSION will be built with:
  sampler, collector, commands   yes (for every MPI; none is needed to build)
  collector's libraries built in $static_collector
  Slurm plugin                   $plugin
  OTF2 export                    $otf2
  manual pages                   ${man_pages:-no (needs lowdown)}
  unit tests                     $unit_tests])
