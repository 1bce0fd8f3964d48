# `make rpm` builds this from the tarball, and defines mpiprof_version. On RHEL, the libraries come
# from CRB (PowerTools) and EPEL. Give `--with otf2` where libotf2 is installed, and `--without man`
# where lowdown is not.
%bcond_with otf2
%bcond_without man

Name:           mpiprof
Version:        %{mpiprof_version}
Release:        1%{?dist}
Summary:        MPI profiler for Slurm: commands and reports
License:        Unspecified
Source0:        mpiprof-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel gawk gcc libpfm-devel make slurm-devel
BuildRequires:  pkgconfig(check) pkgconfig(glib-2.0) pkgconfig(gmime-3.0) pkgconfig(hwloc) >= 2.1
BuildRequires:  pkgconfig(jansson) pkgconfig(libdw) pkgconfig(libzstd) pkgconfig(papi)
BuildRequires:  pkgconfig(sqlite3) pkgconfig(yaml-0.1) pkgconfig(zlib)
%{?with_otf2:BuildRequires: otf2-devel}
%{?with_man:BuildRequires: lowdown}
Requires:       %{name}-node%{?_isa} = %{version}-%{release}

# The sampler and the plugin are loaded by path, and are no libraries to link with.
%global __provides_exclude_from ^%{_libdir}/mpiprof/
%global samples %{buildroot}%{_datadir}/mpiprof/etc

%description
mpiprof profiles unchanged MPI programs at a cost low enough to leave it on for
every job. Its report says where the time went, and which rank and source line
caused it.

%package node
Summary:        MPI profiler for Slurm: plugin, sampler and collector
Recommends:     papi-libs

%description node
All that a compute node needs to profile jobs. The plugin only loads in the
Slurm release that it was built for. Without the mpiprof package on the node,
reports are made by "mpiprof sweep" or "mpiprof report" on another host.

%prep
%setup -q

%build
%configure --docdir=%{_datadir}/doc/mpiprof --disable-static-collector %{!?with_man:LOWDOWN=}
%make_build

%check
%make_build check

# The plugin is not turned on, and the sweep's timer not enabled: both are the administrator's.
%install
%make_install
install -D -m 644 %{samples}/policy.yaml %{buildroot}%{_sysconfdir}/mpiprof/policy.yaml
install -D -m 644 %{samples}/tmpfiles.conf %{buildroot}%{_prefix}/lib/tmpfiles.d/mpiprof.conf
install -D -m 644 -t %{buildroot}%{_prefix}/lib/systemd/system %{samples}/mpiprof-sweep.*
# Loading the module would put /usr/bin before the user's own compilers and MPI.
rm -r %{buildroot}%{_datadir}/modulefiles

%preun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now mpiprof-sweep.timer || :
fi

%postun node
if [ "$1" -eq 0 ]; then rmdir /run/mpiprof 2>/dev/null || :; fi

%files
%{_bindir}/*
%{_includedir}/*
%{_prefix}/lib/systemd/system/*
%{_datadir}/bash-completion/completions/mpiprof
%doc %{_datadir}/doc/mpiprof
%{?with_man:%{_mandir}/man1/*}

%files node
%dir %{_sysconfdir}/mpiprof
%config(noreplace) %{_sysconfdir}/mpiprof/policy.yaml
%{_libdir}/mpiprof
%{_datadir}/mpiprof
%{_prefix}/lib/tmpfiles.d/mpiprof.conf
%{?with_man:%{_mandir}/man[58]/*}
