// Installs memlog as a user would, from a clone and from the package, and uses what was installed.
#include <gmock/gmock.h>
#include <unistd.h>

#include <set>
#include <sstream>

#include "support/command.h"
#include "text/version.h"

namespace memlog::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSubsetOf;
using testing::Not;

/// Clones the checkout, uncommitted work included. The clone borrows the objects of this build, which spares
/// minutes, and links them itself: a file that git doesn't carry still breaks it.
const Path& clone() {
  static const Scratch scratch;
  static const Path folder = [] {
    run_ok({.arguments = {"bash", "-euc", R"(
        git init -q origin
        git -C origin --work-tree="$1" add --all
        git -C origin -c user.name=test -c user.email=test@invalid commit -qm snapshot
        git clone -q "file://$PWD/origin" clone
        find clone -type f -exec touch -d 2000-01-01 {} +
        mkdir -p clone/build/obj
        cp -a "$2"/obj/{analysis,launcher,preload} clone/build/obj
        cp -a "$2"/generated clone/build
        if [ -d "$2"/precompiled ]; then mkdir clone/build/precompiled; cp -a "$2"/precompiled/analysis* $_; fi
        make -C clone)",
                          "bash", source_path(""), build_path("")},
            .folder = scratch.path(),
            .environment = {{"GIT_CONFIG_GLOBAL", "/dev/null"}},
            .timeout = std::chrono::seconds(800)});
    return scratch / "clone";
  }();
  return folder;
}

std::set<std::string> flags_in(const std::string& text) {
  std::set<std::string> flags;
  for (size_t start = 0; (start = text.find("--", start)) != std::string::npos;) {
    const size_t end = std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", start), text.size());
    if (end > start + 2) flags.insert(text.substr(start, end - start));
    start = end;
  }
  return flags;
}

class Install : public testing::Test {
 protected:
  /// Runs in an empty folder outside the checkout, with the commands of prefix_ first on PATH.
  [[nodiscard]] Outcome try_shell(const std::string& script) const {
    return run({.arguments = {"bash", "-euo", "pipefail", "-c", script},
                .folder = scratch_.path(),
                .environment = {{"CLONE", clone()},
                                {"CLIENTS", source_path("tests/programs/clients")},
                                {"ROOT", prefix_},
                                {"PATH", (prefix_ / "bin").native() + ':' + std::getenv("PATH")},
                                {"LC_ALL", "C"}}});
  }
  std::string shell(const std::string& script) const {
    const Outcome outcome = try_shell(script);
    EXPECT_EQ(outcome.status, 0) << script << '\n' << outcome;
    return outcome.out;
  }
  void install() const { shell(R"(make -C "$CLONE" install PREFIX="$ROOT")"); }

  void expect_clients_work() const {
    EXPECT_THAT(shell("memlog ./header_client 2>&1"), HasSubstr("installed_scope"));
    EXPECT_THAT(shell("./library_client"), HasSubstr("installed_scope 7777\n"));
  }

  Scratch scratch_;
  Path prefix_ = scratch_ / "usr";
};

TEST_F(Install, FromACloneServesCMakeClientsEvenAfterAMove) {
  shell(R"(make -C "$CLONE" install PREFIX="$PWD/first place"; mv "first place" "$ROOT"
           cmake -S "$CLIENTS" -B . -DCMAKE_PREFIX_PATH="$ROOT"; cmake --build .)");
  expect_clients_work();
  EXPECT_THAT(shell("ctest -R roomy; cat roomy.xml"), HasSubstr(R"(tests="1" failures="0")"));
  EXPECT_NE(try_shell("ctest -R tight").status, 0);
  EXPECT_THAT(shell("cat tight.md"), HasSubstr("Memory budget broken"));
}

TEST_F(Install, ThePackageServesPkgConfigClientsAndNamesWhatItNeeds) {
  const std::string name = shell(R"(make -s -C "$CLONE" deb >&2; cp "$CLONE"/build/*.deb .; ls *.deb)");
  EXPECT_EQ(name,
            std::string("memlog_") + text::version + '_' + shell("echo $(dpkg --print-architecture).deb"));
  shell(R"sh(dpkg-deb -x *.deb .
           export PKG_CONFIG_PATH=$(echo "$ROOT"/lib/*/pkgconfig)
           test -f "$(pkg-config --variable=preload memlog)"
           gcc "$CLIENTS"/header_client.c $(pkg-config --cflags --libs memlog) -o header_client
           g++ -std=c++20 "$CLIENTS"/library_client.cpp $(pkg-config --cflags --libs memlog-analysis) -o library_client)sh");
  expect_clients_work();

  const std::string depends = shell("dpkg-deb -f *.deb Depends");
  std::istringstream owners(
      shell(R"(objdump -p "$ROOT"/bin/* "$ROOT"/lib/*/libmemlog.so | awk '/NEEDED/ {print $2}' |
      sort -u | sed "s|^|*/$(gcc -print-multiarch)/|" | xargs dpkg-query -S | cut -d: -f1)"));
  for (std::string owner; owners >> owner;) EXPECT_THAT(depends, HasSubstr(owner + " (>="));
  EXPECT_THAT(depends, HasSubstr("libc6 (>= 2."));
  EXPECT_THAT(shell("dpkg-deb -f *.deb Recommends"),
              AllOf(HasSubstr("libdw-dev"), HasSubstr("libiberty-dev")));
  EXPECT_THAT(read_file(prefix_ / "share/doc/memlog/copyright"),
              AllOf(HasSubstr("University of Cincinnati"), HasSubstr("Victor Zverovich"),
                    HasSubstr("Niels Lohmann"), HasSubstr("Free Software Foundation"), HasSubstr("Bostock")));
}

TEST_F(Install, HonoursDestdirAndUninstallRemovesExactlyWhatItAdded) {
  scratch_.write("stage/opt/x/include/other.h", "");
  shell(R"(make -C "$CLONE" install DESTDIR="$PWD/stage" PREFIX=/opt/x)");
  for (const char* file :
       {"bin/memlog", "bin/memlog-report", "lib/libmemlog.so", "lib/libmemlog-analysis.a", "include/memlog.h",
        "include/memlog/gtest.h", "include/memlog/benchmark.h", "include/memlog/analysis.h",
        "lib/pkgconfig/memlog.pc", "lib/pkgconfig/memlog-analysis.pc"}) {
    EXPECT_TRUE(is_regular_file(scratch_ / "stage/opt/x" / file)) << file;
  }
  EXPECT_EQ(shell(R"(grep -rlF "$PWD" stage || true)"), "");
  shell(R"(make -C "$CLONE" uninstall DESTDIR="$PWD/stage" PREFIX=/opt/x)");
  EXPECT_EQ(shell("find stage -type f -o -name '*memlog*'"), "stage/opt/x/include/other.h\n");
}

TEST_F(Install, AfterTheDefaultInstallTheBareNameCanBePreloaded) {
  if (geteuid() != 0) GTEST_SKIP() << "mounting over the system's folders takes root";
  // The system's folders are overlaid in a private namespace, so the real ones stay as they are.
  scratch_.write("private.sh", R"(
      mkdir layers; mount -t tmpfs tmpfs layers || exit 77
      for folder in /usr/local /etc /var/cache; do
        mkdir -p "layers/upper$folder" "layers/work$folder"
        mount -t overlay overlay -o "lowerdir=$folder,upperdir=layers/upper$folder,workdir=layers/work$folder" $folder || exit 77
      done
      make -s -C "$CLONE" install >&2
      gcc "$CLIENTS"/header_client.c -o client
      LD_PRELOAD=libmemlog.so ./client
      /usr/local/bin/memlog-report
      make -s -C "$CLONE" uninstall >&2
      /sbin/ldconfig -p | grep /usr/local/lib/libmemlog || true)");
  const Outcome outcome = try_shell("unshare --mount true || exit 77; unshare --mount bash -eu private.sh");
  if (outcome.status == 77) GTEST_SKIP() << outcome.err;
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("installed_scope"), Not(HasSubstr("libmemlog.so ("))));
}

TEST_F(Install, ManPagesAndCompletionsListEveryFlagOfHelp) {
  install();
  for (const std::string command : {"memlog", "memlog-report"}) {
    SCOPED_TRACE(command);
    const std::string set_name = "name=" + command + '\n';
    const std::set<std::string> flags = flags_in(shell(command + " --help-all"));
    ASSERT_THAT(flags, Not(IsEmpty()));
    const Outcome page = try_shell(set_name + R"(MANWIDTH=999 man --warnings -M "$ROOT/share/man" $name)");
    EXPECT_EQ(page.err, "");
    EXPECT_THAT(flags, IsSubsetOf(flags_in(page.out)));
    EXPECT_EQ(flags, flags_in(shell(set_name + R"sh(source "$ROOT/share/bash-completion/completions/$name"
        COMP_WORDS=($name --) COMP_CWORD=1; _${name/-/_}; echo "${COMPREPLY[@]}")sh")));
    EXPECT_EQ(flags, flags_in(shell(set_name + R"(service=$name zsh -fc '_arguments() { print -l -- $@ }
        fpath=($ROOT/share/zsh/site-functions); autoload _memlog; _memlog')")));
  }
}

TEST_F(Install, BashCompletesValuesAndThenTheCommand) {
  install();
  const auto complete = [&](const std::string& words) {
    return shell(
        R"(set +e; source "$ROOT/share/bash-completion/completions/memlog"; COMP_WORDS=(memlog )" + words +
        R"(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=(); _memlog; echo "${COMPREPLY[@]}")");
  };
  EXPECT_EQ(complete("--view le"), "leaks\n");
  EXPECT_EQ(complete("--paused --allocator = je"), "jemalloc\n");
  EXPECT_THAT(complete("--top 3 memlog-rep"), HasSubstr("memlog-report"));
  EXPECT_EQ(complete("ls --vi"), "\n");
}

TEST_F(Install, MakeNamesAMissingPackageAndInstallsNothing) {
  const Outcome outcome = try_shell(R"(mkdir tools; printf '#!/bin/sh\nexit 1\n' >tools/dpkg-query
      printf '#!/bin/sh\ntouch "$ROOT"\n' >tools/apt-get
      printf '#!/bin/sh\ninput=$(cat); case $input in *zstd.h*) exit 1; esac; echo "$input" | g++ "$@"\n' >tools/cxx
      chmod +x tools/*; PATH=$PWD/tools:$PATH make -C "$CLONE" BUILD="$PWD/build" CXX=cxx </dev/null)");
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("apt-get install libzstd-dev\n"));
  EXPECT_FALSE(exists(prefix_));
}

TEST_F(Install, MakeRefusesAnOldGlibcOrKernel) {
  const std::string make = R"( make -C "$CLONE" BUILD="$PWD/build" )";
  scratch_.write("old/version",
                 "#include_next <version>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 31\n");
  EXPECT_THAT(try_shell(make + "CPPFLAGS=-I$PWD/old").err,
              HasSubstr("needs glibc 2.35 or later, and this system has 2.31"));
  EXPECT_THAT(
      try_shell(
          "mkdir bin; printf '#!/bin/sh\\necho 4.9.0-8\\n' >bin/uname; chmod +x bin/*; PATH=$PWD/bin:$PATH" +
          make)
          .err,
      HasSubstr("needs Linux 4.14 or later, and this system has 4.9.0-8"));
}

}  // namespace
}  // namespace memlog::test
