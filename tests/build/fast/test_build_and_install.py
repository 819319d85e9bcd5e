import shutil

import pytest

from ompibuild.build import fast

FORTRAN = shutil.which("gfortran") or shutil.which("gfortran-12")
FOLDERS = "include util core plugin tool docs" + (" mod user last" if FORTRAN else "")
PROJECT = {
    "configure.ac": f"""
AC_INIT([demo], [1])
AM_INIT_AUTOMAKE([foreign subdir-objects])
AM_SILENT_RULES([yes])
AC_PROG_CC
{"AC_PROG_FC" if FORTRAN else ""}
LT_INIT([disable-static])
AC_SUBST([NAME], [open-core])
AC_CONFIG_FILES([Makefile {" ".join(f"{name}/Makefile" for name in FOLDERS.split())}])
AC_OUTPUT
""",
    "Makefile.am": f"SUBDIRS = {FOLDERS}\n",
    "include/Makefile.am": (
        "nodist_include_HEADERS = answer.h\nanswer.h:\n\t@echo '#define ANSWER 40' >$@\n"
    ),
    "util/Makefile.am": (
        "noinst_LTLIBRARIES = libutil.la\nlibutil_la_SOURCES = base/util.c\n"
        "AM_CPPFLAGS = -I../include -DWORDS='\"two  words\"'\n"
    ),
    "util/base/util.c": (
        '#include "answer.h"\nconst char *words = WORDS, *file = __FILE__;\n'
        "#ifdef PIC\nint util(void) { return ANSWER; }\n#endif\n"
    ),
    "core/Makefile.am": (
        "lib_LTLIBRARIES = lib@NAME@.la\nlib@NAME@_la_SOURCES = core.c\n"
        "lib@NAME@_la_LIBADD = ../util/libutil.la\n"
    ),
    "core/core.c": "int util(void);\nint core(void) { return util() + 2; }\n",
    "plugin/Makefile.am": (
        "pkglib_LTLIBRARIES = plugin.la\nplugin_la_LDFLAGS = -module -avoid-version\n"
        "plugin_la_CFLAGS = -prefer-pic\nplugin_la_LIBADD = ../core/lib@NAME@.la\n"
    ),
    "plugin/plugin.c": "int core(void);\nint plugin(void) { return core(); }\n",
    "tool/Makefile.am": (
        "bin_PROGRAMS = tool\nLDADD = ../core/lib@NAME@.la\ninstall-exec-hook:\n"
        "\tcd $(DESTDIR)$(bindir) && ln -s tool alias && ls ../lib/demo >plugins\n"
        '\ttest -z "$$FAIL_ONCE" || ! rm "$$FAIL_ONCE"\n'
    ),
    "tool/tool.c": '#include <stdio.h>\nint core();\nint main(void) { printf("%d", core()); }\n',
    "docs/Makefile.am": "doc_DATA = manual.txt\n",
    "docs/manual.txt": "manual\n",
    "mod/Makefile.am": "noinst_LTLIBRARIES = libmod.la\nlibmod_la_SOURCES = mod.f90\n",
    "mod/mod.f90": "module numbers\ninteger :: one = 1\nend module\n",
    "user/Makefile.am": (
        "noinst_LTLIBRARIES = libuser.la\nlibuser_la_SOURCES = user.f90\nAM_FCFLAGS = -I../mod\n"
        "user.lo: ../mod/libmod.la\n"
    ),
    "user/user.f90": "module user\nuse numbers\nend module\n",
    "last/Makefile.am": (
        "noinst_LTLIBRARIES = liblast.la\nliblast_la_SOURCES = last.f90\nAM_FCFLAGS = -I../user\n"
    ),
    "last/last.f90": "subroutine last\nuse user\none = 2\nend subroutine\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory, shell, write_files):
    """`configured` and `made` are copies of `work`, before and after an ordinary make."""
    top = tmp_path_factory.mktemp("project")
    work = top / "work"
    write_files(work / "source", PROJECT)
    shell("autoreconf", "--install", cwd=work / "source")
    (work / "build").mkdir()
    options = ["--prefix=/opt/demo", "--disable-dependency-tracking", "CFLAGS=-O0", "FCFLAGS=-O0"]
    shell("../source/configure", *options, f"FC={FORTRAN or 'no'}", cwd=work / "build")
    shell("cp", "-a", "work", "configured", cwd=top)
    shell("make", cwd=work / "build")
    shell("cp", "-a", "work", "made", cwd=top)
    shell("make", "install", f"DESTDIR={top / 'stage'}", cwd=work / "build")
    return top


@pytest.fixture
def tree_from(project, shell, env, tmp_path):
    def restore(state, **variables):
        shutil.rmtree(project / "work")
        shell("cp", "-a", state, "work", cwd=project)
        source, build = project / "work/source", project / "work/build"
        return fast.Tree(source, build, tmp_path / "scratch", 6, env | variables)

    return restore


def contents(folder, pattern="*"):
    return {
        str(path.relative_to(folder)): path.readlink() if path.is_symlink() else path.read_bytes()
        for path in folder.rglob(pattern)
        if not path.is_dir()
    }


def times(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_prebuild_makes_the_same_objects_and_leaves_make_nothing(tree_from, project, log, shell):
    tree = tree_from("configured")
    fast.prebuild(tree, log)
    assert "Left for" not in log.text()
    assert "CC       base/util.lo" in log.text()
    assert shell("tool/tool", cwd=tree.build) == "42"
    for pattern in ("*.o", "*.so*", "*.la"):
        assert contents(tree.build, pattern) == contents(project / "made/build", pattern)
    assert "stand-in" in (tree.build / "util/base/util.lo").read_text()
    # An option that only libtool knows goes to libtool.
    assert "stand-in" not in (tree.build / "plugin/plugin_la-plugin.lo").read_text()
    before = times(tree.build)
    assert fast.make(tree, log).ok
    assert times(tree.build) == before


def test_a_compile_error_is_left_for_make_to_show(tree_from, log):
    tree = tree_from("configured")
    (tree.source / "util/base/util.c").write_text("#error broken on purpose\n")
    fast.prebuild(tree, log)
    assert "error" not in log.text().split("jobs.mk")[1].lower()
    assert "Left for the ordinary make" in log.text()
    assert (tree.build / "core/core.lo").exists()
    assert not (tree.build / "util/base/util.lo").exists()
    result = fast.make(tree, log)
    assert not result.ok
    assert "broken on purpose" in result.output


def test_nothing_is_compiled_while_a_generated_header_is_missing(tree_from, log):
    tree = tree_from("configured")
    with (tree.build / "include/Makefile").open("a") as makefile:
        makefile.write("answer.h: no-such-file\n")
    fast.prebuild(tree, log)
    assert not list(tree.build.rglob("*.lo"))
    assert "the ordinary make does all the work" in log.text()


def test_make_gets_its_built_in_rules_back_if_it_needs_them(tmp_path, env, log, shell, write_files):
    write_files(tmp_path, {"Makefile": "all: one.o\n", "one.c": "int one;\n"})
    assert fast.make(fast.Tree(tmp_path, tmp_path, tmp_path / "scratch", 2, env), log).ok
    assert (tmp_path / "one.o").exists()


def test_install_stages_what_make_install_does(tree_from, project, log, tmp_path):
    assert fast.install(tree_from("made"), tmp_path / "stage", log).ok
    assert "starts afresh" not in log.text()
    assert b"plugin.so" in (tmp_path / "stage/opt/demo/bin/plugins").read_bytes()
    assert contents(tmp_path / "stage") == contents(project / "stage")


def test_a_failed_install_starts_afresh_in_the_ordinary_way(tree_from, project, log, tmp_path):
    (tmp_path / "once").touch()
    tree = tree_from("made", FAIL_ONCE=str(tmp_path / "once"))
    assert fast.install(tree, tmp_path / "stage", log).ok
    assert log.commands[-1] == f"make install DESTDIR={tmp_path / 'stage'}"
    assert contents(tmp_path / "stage") == contents(project / "stage")
