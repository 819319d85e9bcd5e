AM_CPPFLAGS = -DPREFIX='"$(prefix)"'

lib_LTLIBRARIES = libmpi.la
libmpi_la_SOURCES = library.c
libmpi_la_LDFLAGS = -version-info 40

plugindir = $(libdir)/openmpi
plugin_LTLIBRARIES = mca_accelerator_cuda.la
mca_accelerator_cuda_la_SOURCES = plugin.c
mca_accelerator_cuda_la_LDFLAGS = -module -avoid-version -L$(with_cuda_libdir) -lcuda

bin_PROGRAMS = ompi_info
ompi_info_LDADD = libmpi.la
dist_bin_SCRIPTS = mpicc

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = ompi.pc
dist_sysconf_DATA = openmpi-mca-params.conf

install-data-hook:
	$(MKDIR_P) $(DESTDIR)$(docdir)/html
	echo '<h1>The manual</h1>' > $(DESTDIR)$(docdir)/html/index.html
