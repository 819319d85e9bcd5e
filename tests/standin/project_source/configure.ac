dnl A few files in the shape of Open MPI: enough to configure, make, stage, check and move.
AC_INIT([openmpi], [5.0.7])
AM_INIT_AUTOMAKE([foreign])
AM_SILENT_RULES([yes])
AC_PROG_CC
LT_INIT([disable-static])
AS_IF([env | grep '^PMIX_'], [AC_MSG_ERROR([PMIX_ variables reached configure])])

AC_ARG_WITH([cuda])
AC_ARG_WITH([cuda-libdir])
save_LDFLAGS=$LDFLAGS
LDFLAGS="$LDFLAGS -L$with_cuda_libdir"
AS_IF([test "$with_cuda" = no], [cuda=no], [AC_CHECK_LIB([cuda], [cuMemFree], [cuda=yes], [cuda=no])])
LDFLAGS=$save_LDFLAGS
AC_SUBST([with_cuda_libdir])

AC_ARG_WITH([flavour], [], [], [with_flavour=plain])
AC_DEFINE_UNQUOTED([FLAVOUR], ["$with_flavour"], [What tells two builds apart])
AC_ARG_WITH([ident-string], [], [], [with_ident_string=%VERSION%])
AC_DEFINE_UNQUOTED([IDENT], ["`echo $with_ident_string | sed s/%VERSION%/5.0.7/`"], [As in Open MPI])
AC_CONFIG_FILES([Makefile ompi.pc])
AC_OUTPUT
echo "CUDA support: $cuda"
