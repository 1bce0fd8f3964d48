# One non-recursive build. Each folder's module.am adds to the variables declared here.

# GLib warns of calls that RHEL 8 lacks.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(builddir) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56 \
	-include folders.h \
	$(patsubst -I%,-isystem %,$(sort $(GLIB_CFLAGS) $(GMIME_CFLAGS) $(JANSSON_CFLAGS) $(DW_CFLAGS) \
	$(SQLITE_CFLAGS) $(HWLOC_CFLAGS) $(PAPI_CFLAGS) $(YAML_CFLAGS) $(ZSTD_CFLAGS) $(ZLIB_CFLAGS) \
	$(SLURM_CFLAGS)))
AM_CFLAGS = -std=gnu11 -fPIC -fvisibility=hidden $(WARNING_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

# The sampler, the plugin and the collector lie side by side. Shared objects are linked as
# programs, with -shared: they are only ever loaded by path.
nodedir = $(pkglibdir)
node_PROGRAMS =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = README.md contrib

noinst_LIBRARIES = libcommon.a libpolicy.a libcollector.a libaggregator.a
libcommon_a_SOURCES =
libpolicy_a_SOURCES =
libcollector_a_SOURCES =
libaggregator_a_SOURCES =
collector_libs = libcollector.a libpolicy.a libcommon.a \
	$(GLIB_LIBS) $(ZSTD_LIBS) $(YAML_LIBS) $(DW_LIBS) $(HWLOC_LIBS) -ldl -lm
all_libs = libaggregator.a $(collector_libs) \
	$(GMIME_LIBS) $(JANSSON_LIBS) $(SQLITE_LIBS) $(ZLIB_LIBS) $(OTF2_LIBS) $(DEMANGLE_LIBS) -lpthread
all_archives = libcommon.a libpolicy.a libcollector.a libaggregator.a

# Lists of components. `commands += report` puts COMPONENT(report) into lists/commands.h.
commands =
command_sources =
probes =
sections =
unit_suites =
unit_sources =
BUILT_SOURCES += lists/commands.h lists/probes.h lists/sections.h lists/unit_suites.h
lists/%.h: Makefile
	$(AM_V_GEN)$(MKDIR_P) lists && for name in $($*); do echo "COMPONENT($$name)"; done >$@

# Programs find one another by these relative paths, so an installed tree can be moved. They are in
# a header, so that configuring other folders compiles them in anew.
relative = $(shell realpath -ms --relative-to='$(1)' '$(2)')
BUILT_SOURCES += folders.h
folders.h: Makefile
	$(AM_V_at)printf '#define %s "%s"\n' SYSCONFDIR '$(sysconfdir)' \
		BIN_TO_LIB '$(call relative,$(bindir),$(pkglibdir))' \
		LIB_TO_BIN '$(call relative,$(pkglibdir),$(bindir))' \
		LIB_TO_DATA '$(call relative,$(pkglibdir),$(pkgdatadir))' >$@.new
	$(AM_V_at)if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

include common/module.am
include common/bundle.am
include policies/module.am
include spank-plugin/module.am
include sampler/module.am
include sampler/collector/module.am
include sampler/collector/hotspots/module.am
include sampler/collector/counters/module.am
include sampler/collector/trace/module.am
include aggregator/module.am
include aggregator/render/module.am
include aggregator/store/module.am
include aggregator/mail/module.am
include aggregator/site/module.am
include aggregator/hotspots/module.am
include aggregator/counters/module.am
include aggregator/trace/module.am
include aggregator/findings/module.am
include aggregator/html/module.am
include aggregator/diff/module.am
include cli/module.am
include etc/module.am
include docs/module.am
include tests/module.am

# What clang-tidy needs to parse any file, one flag a line.
CLEANFILES += lint-flags.txt
lint-flags.txt: Makefile $(BUILT_SOURCES)
	$(AM_V_GEN)printf '%s\n' -I$(abs_srcdir) -I$(abs_builddir) -I$(abs_srcdir)/sampler/include \
		$(DEFS) $(AM_CPPFLAGS) >$@
