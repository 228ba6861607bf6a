// What the tests of attaching share.
#pragma once

#include <memory>

#include "end_to_end/tracer/tracer_test.h"

#ifdef __x86_64__
#define SKIP_UNLESS_X86_64() static_assert(true)
#else
#define SKIP_UNLESS_X86_64() GTEST_SKIP() << "patching works only on x86-64"
#endif

namespace memlog::test {

class LauncherTest : public TracerTest {
 protected:
  void SetUp() override { SKIP_UNLESS_X86_64(); }

  [[nodiscard]] Command launcher(const Arguments& arguments) const {
    return {.arguments = Arguments{build_path("memlog")} + arguments, .folder = scratch.path()};
  }
  [[nodiscard]] Command launcher_for(pid_t pid, const Arguments& arguments = {}) const {
    return launcher(Arguments{"--pid", std::to_string(pid)} + arguments);
  }

  /// Returns once the process is being traced.
  [[nodiscard]] std::unique_ptr<Background> attach(pid_t pid,
                                                   const Arguments& arguments = {"--no-report"}) const {
    auto attached = std::make_unique<Background>(launcher_for(pid, arguments));
    attached->wait_until([&] { return attached->err_so_far().find("Ctrl-C") != std::string::npos; });
    return attached;
  }

  /// Attaches and detaches, with no complaint.
  void visit(pid_t pid, const std::string& duration = "5ms") const {
    const Outcome outcome = run_ok(launcher_for(pid, {"--no-report", "--duration", duration}));
    EXPECT_THAT(outcome.err, Not(HasSubstr("cannot")));
  }

  /// Debian's jemalloc, with each name that it exports behind a prefix.
  [[nodiscard]] std::string jemalloc_behind(const std::string& prefix) const {
    constexpr char script[] =
        R"(cp `gcc -print-file-name=libjemalloc_pic.a` renamed.a; ar d renamed.a jemalloc_cpp.pic.o
        nm -g --defined-only renamed.a | awk -v prefix="$0" 'NF == 3 { print $3, prefix $3 }' | sort -u >names
        objcopy --redefine-syms=names renamed.a)";
    run_ok({.arguments = {"sh", "-ec", script, prefix}, .folder = scratch.path()});
    return scratch / "renamed.a";
  }
};

/// The line of /proc/PID/status that has this label.
inline std::string status_of(pid_t pid, const std::string& label) {
  const std::string text = read_file("/proc/" + std::to_string(pid) + "/status");
  const size_t start = text.find("\n" + label + ":") + 1;
  return text.substr(start, text.find('\n', start) - start);
}

/// ATTACHMENTS in the environment asks for another number than CI has time for.
inline int attachment_count(int usual) {
  const char* wanted = std::getenv("ATTACHMENTS");
  return wanted != nullptr ? std::stoi(wanted) : usual;
}

}  // namespace memlog::test
