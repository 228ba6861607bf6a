// The calls by which a process ends, or starts another program, without running its destructors.
#include <alloca.h>
#include <sched.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>

#include "arch/libc_versions.h"
#include "format/layout.h"
#include "hooks/next.h"
#include "hooks/optional.h"
#include "hooks/preload_variable.h"
#include "lifecycle/sandbox.h"
#include "log/log_file.h"
#include "os/system_call.h"
#include "recorder/endings.h"
#include "recorder/process.h"
#include "snapshot/triggers.h"

namespace {

using memlog::next;

std::string_view path_text(const char* path) {
  return memlog::os::bounded(path, memlog::format::max_text_bytes);
}

bool loads_tracer(char* const* environment) {
  char** entry =
      environment != nullptr ? memlog::find_variable(const_cast<char**>(environment), "LD_PRELOAD") : nullptr;
  const std::string_view own_name = memlog::os::file_name_of(memlog::os::own_module()->l_name);
  return entry != nullptr && std::string_view(*entry).find(own_name) != std::string_view::npos;
}

/// With /etc/ld.so.preload every program loads the tracer, whatever its environment.
bool will_be_traced(char* const* environment) {
  return !next().is_from_environment || loads_tracer(environment);
}

/// Lets the next program inherit the log, which this one may have closed or marked close-on-exec. Returns its
/// descriptor, or a negative number.
int hand_down_log() {
  const int log = memlog::log::file.descriptor(!memlog::is_vfork_child());
  if (log >= 0) memlog::os::call(SYS_fcntl, log, F_SETFD, 0);
  return log;
}

/// What the next program is to inherit. One that won't be traced doesn't get the log, whose lock it would
/// keep. A child that another thread starts meanwhile still finds the log, through its parent.
class Inheritance {
 public:
  explicit Inheritance(char* const* environment) {
    const int log = hand_down_log();
    if (!will_be_traced(environment)) withheld_ = log;
    if (withheld_ >= 0) memlog::os::call(SYS_fcntl, withheld_, F_SETFD, FD_CLOEXEC);
    memlog::os::show_ignored_signals(true);
    memlog::os::restore_bus_block();
  }
  ~Inheritance() {
    memlog::os::show_ignored_signals(false);
    if (withheld_ >= 0) memlog::os::call(SYS_fcntl, withheld_, F_SETFD, 0);
  }
  Inheritance(const Inheritance&) = delete;
  Inheritance& operator=(const Inheritance&) = delete;

 private:
  int withheld_ = -1;
};

/// Calls `start` with the next program's environment. That is `wanted`, unless the tracer would be its death.
template <class Start>
auto start_program(char* const* wanted, Start start) {
  char* const* environment = wanted;
  if (!memlog::can_next_program_be_traced() && loads_tracer(wanted))
    environment = memlog::copy_without_tracer(wanted, alloca(memlog::environment_copy_bytes(wanted)));
  const Inheritance inheritance(environment);
  return start(environment);
}

template <class Start>
int exec(const char* path, char* const* environment, Start start) {
  memlog::record_exec(path_text(path));
  const int result = start_program(environment, start);
  memlog::record_failed_exec();
  return result;
}

int exec_path(const char* path, char* const* argv, char* const* envp) {
  return exec(path, envp,
              [=, real = next().execve](char* const* environment) { return real(path, argv, environment); });
}

int exec_searched(const char* file, char* const* argv, char* const* envp) {
  return exec(file, envp,
              [=, real = next().execvpe](char* const* environment) { return real(file, argv, environment); });
}

// A later library may have a hook on these two forms alone.
int exec_path(const char* path, char* const* argv) {
  return exec(path, environ, [=, &real = next()](char* const* environment) {
    return environment == environ ? real.execv(path, argv) : real.execve(path, argv, environment);
  });
}

int exec_searched(const char* file, char* const* argv) {
  return exec(file, environ, [=, &real = next()](char* const* environment) {
    return environment == environ ? real.execvp(file, argv) : real.execvpe(file, argv, environment);
  });
}

/// Gathers a list of arguments into an array on the stack, and leaves `rest` just after it.
template <class Run>
int with_argument_array(const char* first, va_list& rest, Run run) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 0;
  for (const char* argument = first; argument != nullptr; argument = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  const int result = run(arguments);
  va_end(rest);
  return result;
}

template <class Function, class... Arguments>
int spawn(char* const* environment, Function real, pid_t* pid, const char* path, Arguments... arguments) {
  pid_t unwanted = 0;
  if (pid == nullptr) pid = &unwanted;
  const int error =
      start_program(environment, [&](char* const* passed) { return real(pid, path, arguments..., passed); });
  if (error == 0) memlog::record_spawn(static_cast<uint32_t>(*pid), path_text(path));
  return error;
}

/// 0 without /proc, or once the child has been waited for.
uint32_t pid_of(int pidfd) {
  memlog::os::Text<63> path;
  path << "/proc/self/fdinfo/" << static_cast<uint64_t>(pidfd);
  const int file = memlog::os::open(path.c_str(), O_RDONLY);
  char buffer[256];
  std::string_view text = memlog::os::read_start(file, buffer);
  if (file >= 0) memlog::os::close(file);
  constexpr std::string_view label = "\nPid:\t";
  const size_t at = text.find(label);
  if (at == std::string_view::npos) return 0;
  text.remove_prefix(at + label.size());
  return static_cast<uint32_t>(memlog::os::take_number(text));
}

using memlog::Word;

/// pidfd_spawn and pidfd_spawnp, which came with glibc 2.39.
template <size_t Row>
Word spawn_with_pidfd(Word pidfd, Word path, Word actions, Word attributes, Word argv, Word envp) {
  auto* environment = reinterpret_cast<char* const*>(envp);
  const Word result = start_program(environment, [=](char* const* passed) {
    return memlog::process_hooks()[Row].real(pidfd, path, actions, attributes, argv,
                                             reinterpret_cast<Word>(passed));
  });
  if (static_cast<int>(result) != 0 || !memlog::is_tracing()) return result;
  const uint32_t pid = pidfd != 0 ? pid_of(*reinterpret_cast<int*>(pidfd)) : 0;
  // A child without a pid is taken to be untraced.
  if (pid != 0 || !will_be_traced(environment))
    memlog::record_spawn(pid, path_text(reinterpret_cast<const char*>(path)));
  return result;
}

constinit memlog::OptionalHook optional_hooks[] = {{"pidfd_spawn", spawn_with_pidfd<0>},
                                                   {"pidfd_spawnp", spawn_with_pidfd<1>}};

/// The C library starts the shell by itself and keeps its pid, so only one that won't be traced is logged.
void prepare_for_shell(const char* command) {
  if (will_be_traced(environ)) {
    hand_down_log();
  } else if (command != nullptr) {
    memlog::record_spawn(0, path_text(command));
  }
  memlog::os::restore_bus_block();
}

struct CloneStart {
  int (*function)(void*);
  void* argument;
};

/// `data` is in the child's copy of its parent's stack.
int run_cloned(void* data) {
  const auto& start = *static_cast<const CloneStart*>(data);
  // If a vfork child of its own reached a hook first, the process would be logged under that child's pid.
  memlog::is_tracing();
  const int status = start.function(start.argument);
  memlog::snapshot::take_at_exit();
  memlog::record_exit();
  return status;
}

}  // namespace

std::span<memlog::OptionalHook> memlog::process_hooks() { return optional_hooks; }

extern "C" {

MEMLOG_EXPORT void _exit(int status) {
  const auto real = next()._exit;
  memlog::snapshot::take_at_exit();
  memlog::record_exit();
  real(status);
  __builtin_unreachable();
}

MEMLOG_EXPORT void _Exit(int status) noexcept { _exit(status); }

/// A signal handler may fork, and its child return into a hook that is writing to the parent's chunk.
MEMLOG_EXPORT pid_t _Fork() noexcept {
  memlog::snapshot::note_fork();
  const pid_t child = next()._Fork();
  if (child == 0) memlog::is_tracing();
  return child;
}

/// The parent exits inside the C library.
MEMLOG_EXPORT int daemon(int keeps_folder, int keeps_descriptors) noexcept {
  const auto real = next().daemon;
  memlog::snapshot::take_at_exit();
  memlog::record_exit();
  return real(keeps_folder, keeps_descriptors);
}

/// So does a cloned child, when its function returns.
MEMLOG_EXPORT int clone(int (*function)(void*), void* stack, int flags, void* argument, ...) noexcept {
  va_list rest;
  va_start(rest, argument);
  auto* parent_tid = va_arg(rest, pid_t*);
  auto* tls = va_arg(rest, void*);
  auto* child_tid = va_arg(rest, pid_t*);
  va_end(rest);
  memlog::os::restore_bus_block();
  if ((flags & CLONE_VM) == 0) memlog::snapshot::note_fork();
  CloneStart start{function, argument};
  const bool is_like_fork = function != nullptr && (flags & (CLONE_VM | CLONE_SETTLS)) == 0;
  return next().clone(is_like_fork ? run_cloned : function, stack, flags, is_like_fork ? &start : argument,
                      parent_tid, tls, child_tid);
}

MEMLOG_EXPORT int execve(const char* path, char* const argv[], char* const envp[]) noexcept {
  return exec_path(path, argv, envp);
}

MEMLOG_EXPORT int execv(const char* path, char* const argv[]) noexcept { return exec_path(path, argv); }

MEMLOG_EXPORT int execvp(const char* file, char* const argv[]) noexcept { return exec_searched(file, argv); }

MEMLOG_EXPORT int execvpe(const char* file, char* const argv[], char* const envp[]) noexcept {
  return exec_searched(file, argv, envp);
}

MEMLOG_EXPORT int fexecve(int descriptor, char* const argv[], char* const envp[]) noexcept {
  return exec(
      "a program given by its descriptor", envp,
      [=, real = next().fexecve](char* const* environment) { return real(descriptor, argv, environment); });
}

MEMLOG_EXPORT int execveat(int folder, const char* path, char* const argv[], char* const envp[],
                           int flags) noexcept {
  return exec(path, envp, [=, real = next().execveat](char* const* environment) {
    return real(folder, path, argv, environment, flags);
  });
}

MEMLOG_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_argument_array(first, rest, [&](char** argv) { return exec_path(path, argv); });
}

MEMLOG_EXPORT int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_argument_array(first, rest, [&](char** argv) { return exec_searched(file, argv); });
}

MEMLOG_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_argument_array(first, rest, [&](char** argv) {
    char** envp = va_arg(rest, char**);
    return exec_path(path, argv, envp);
  });
}

MEMLOG_EXPORT int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                              const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
  return spawn(envp, next().posix_spawn, pid, path, actions, attributes, argv);
}

MEMLOG_EXPORT int posix_spawnp(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,
                               const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
  return spawn(envp, next().posix_spawnp, pid, file, actions, attributes, argv);
}

#ifdef MEMLOG_OLD_SPAWN_VERSION
// The old versions give a file that the kernel can't run to the shell, and the new ones fail.
asm(".symver posix_spawn, posix_spawn@@@GLIBC_2.15\n"
    ".symver posix_spawnp, posix_spawnp@@@GLIBC_2.15\n"
    ".symver old_posix_spawn, posix_spawn@" MEMLOG_OLD_SPAWN_VERSION
    ", remove\n"
    ".symver old_posix_spawnp, posix_spawnp@" MEMLOG_OLD_SPAWN_VERSION ", remove");

MEMLOG_EXPORT int old_posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                                  const posix_spawnattr_t* attributes, char* const argv[],
                                  char* const envp[]) {
  return spawn(envp, next().old_posix_spawn, pid, path, actions, attributes, argv);
}

MEMLOG_EXPORT int old_posix_spawnp(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,
                                   const posix_spawnattr_t* attributes, char* const argv[],
                                   char* const envp[]) {
  return spawn(envp, next().old_posix_spawnp, pid, file, actions, attributes, argv);
}
#endif

MEMLOG_EXPORT int system(const char* command) {
  prepare_for_shell(command);
  if (command == nullptr) return next().system(command);
  memlog::record_shell(&command, path_text(command));
  const int status = next().system(command);
  memlog::record_shell_end(&command, status);
  return status;
}

MEMLOG_EXPORT FILE* popen(const char* command, const char* mode) {
  prepare_for_shell(command);
  FILE* pipe = next().popen(command, mode);
  if (pipe != nullptr) memlog::record_shell(pipe, path_text(command));
  return pipe;
}

MEMLOG_EXPORT int pclose(FILE* pipe) {
  const int status = next().pclose(pipe);
  memlog::record_shell_end(pipe, status);
  return status;
}

/// The one way for a running process's clock to move.
MEMLOG_EXPORT int setns(int descriptor, int kinds) noexcept {
  const int result = next().setns(descriptor, kinds);
  if (result == 0 && memlog::is_tracing() && !memlog::is_vfork_child()) memlog::follow_clock();
  return result;
}

}  // extern "C"
