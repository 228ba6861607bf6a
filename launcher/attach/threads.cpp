#include "launcher/attach/threads.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>
#include <thread>

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;
using State = Thread::State;

template <class Request, class Address = uintptr_t, class Data = uintptr_t>
long request(Request kind, pid_t tid, Address address = 0, Data data = 0) {
  return ptrace(kind, tid, address, data);
}

void require(long result) {
  if (result < 0) throw Vanished();
}

/// The kernel announces each stop with a SIGCHLD. False if there has been none for a while.
bool await_news() {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  constexpr timespec patience{0, 5'000'000};
  return sigtimedwait(&child, nullptr, &patience) > 0;
}

}  // namespace

Thread::Thread(pid_t tid) : tid_(tid) {
  if (request(PTRACE_SEIZE, tid, uintptr_t{0}, uintptr_t{PTRACE_O_TRACESYSGOOD}) == 0) return;
  const int error = errno;
  state_ = State::gone;
  const TaskStatus status(tid);
  if (error == ESRCH || !status.is_alive()) return;
  if (const int64_t tracer = status.number("TracerPid"); tracer != 0) {
    throw Obstacle(fmt::format("a debugger or a tracer is attached to it: {} (pid {}). Detach that first",
                               TaskStatus(static_cast<pid_t>(tracer)).text("Name"), tracer));
  }
  throw Obstacle(fmt::format("ptrace was refused: {}", std::strerror(error)));
}

// Only a stopped thread can be let go. One that we left with an interruption pending would stop for good.
Thread::~Thread() {
  while (state_ != State::gone) {
    if (state_ == State::running) interrupt();
    wait(SteadyClock::time_point::max());
    if (state_ == State::gone || request(PTRACE_DETACH, tid_) == 0) return;
    state_ = State::running;  // It has been killed, and its parent hears of that only after we have.
  }
}

void Thread::interrupt() {
  // One that has already stopped would keep the interruption for later, and so never get anywhere.
  if (state_ == State::running) {
    poll();
    if (state_ != State::running) return;
  }
  ask_to_stop();
}

void Thread::ask_to_stop() {
  is_to_stop_ = true;
  request(PTRACE_INTERRUPT, tid_);
}

void Thread::resume(Until until) {
  until_ = until;
  state_ = State::running;
  request(until == Until::system_call ? PTRACE_SYSCALL : PTRACE_CONT, tid_);
}

/// Any stop makes epoll_wait, sigtimedwait and a socket with a timeout fail, as if a handler had run. This
/// has the kernel make the call again unless one does. close fails that way only when it has done its work.
void Thread::keep_waiting_call() const {
  x86_64::Registers values{};
  iovec place{&values, sizeof values};
  if (request(PTRACE_GETREGSET, tid_, uintptr_t{NT_PRSTATUS}, &place) != 0 || values.system_call < 0 ||
      values.system_call == x86_64::close_call || values.result() != -EINTR)
    return;
  values.rax = static_cast<uint64_t>(x86_64::restart_unless_handled);
  request(PTRACE_SETREGSET, tid_, uintptr_t{NT_PRSTATUS}, &place);
}

void Thread::poll() {
  while (state_ == State::running) {
    // A stop that has been waited for would lose its signal if we died.
    siginfo_t news{};
    const int result =
        waitid(P_PID, static_cast<id_t>(tid_), &news, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);
    if (result == 0 && news.si_pid == 0) return;
    if (result != 0 || (news.si_code != CLD_TRAPPED && news.si_code != CLD_STOPPED)) {
      waitpid(tid_, nullptr, WNOHANG | __WALL);
      state_ = State::gone;
    } else if (news.si_status == (SIGTRAP | 0x80)) {
      state_ = State::in_system_call;
    } else if (news.si_status >> 8 == PTRACE_EVENT_STOP) {
      keep_waiting_call();
      was_stopped_by_signal_ |= (news.si_status & 0xff) != SIGTRAP;
      is_to_stop_ = false;
      state_ = State::stopped;
    } else {
      keep_waiting_call();
      if (is_to_stop_) ask_to_stop();  // Any stop answers an interruption.
      request(until_ == Until::system_call ? PTRACE_SYSCALL : PTRACE_CONT, tid_, uintptr_t{0},
              static_cast<uintptr_t>(news.si_status));
    }
  }
}

State Thread::wait(SteadyClock::time_point deadline) {
  for (poll(); state_ == State::running && SteadyClock::now() < deadline; poll()) {
    // The end of a process's first thread is told only after the others'.
    if (await_news() || TaskStatus(tid_).is_alive()) continue;
    poll();
    state_ = State::gone;
  }
  return state_;
}

x86_64::Registers Thread::registers() const {
  x86_64::Registers values{};
  iovec place{&values, sizeof values};
  require(request(PTRACE_GETREGSET, tid_, uintptr_t{NT_PRSTATUS}, &place));
  return values;
}

void Thread::set_registers(const x86_64::Registers& registers) const {
  iovec place{const_cast<x86_64::Registers*>(&registers), sizeof registers};
  require(request(PTRACE_SETREGSET, tid_, uintptr_t{NT_PRSTATUS}, &place));
}

// A CPU without XSAVE has only the 512 bytes that XSAVE's form begins with.
constexpr size_t basic_vector_state_bytes = 512;

std::string Thread::vector_state() const {
  std::string state(64 << 10, '\0');
  iovec place{state.data(), state.size()};
  if (request(PTRACE_GETREGSET, tid_, uintptr_t{NT_X86_XSTATE}, &place) != 0)
    require(request(PTRACE_GETREGSET, tid_, uintptr_t{NT_PRFPREG}, &place));
  state.resize(place.iov_len);
  return state;
}

void Thread::set_vector_state(std::string state) const {
  iovec place{state.data(), state.size()};
  const uintptr_t kind = state.size() > basic_vector_state_bytes ? NT_X86_XSTATE : NT_PRFPREG;
  require(request(PTRACE_SETREGSET, tid_, kind, &place));
}

uint64_t Thread::blocked_signals() const {
  uint64_t signals = 0;
  require(request(PTRACE_GETSIGMASK, tid_, sizeof signals, &signals));
  return signals;
}

void Thread::set_blocked_signals(uint64_t signals) const {
  require(request(PTRACE_SETSIGMASK, tid_, sizeof signals, &signals));
}

std::optional<std::vector<std::string>> Thread::seccomp_filters() const {
  std::vector<std::string> filters;
  for (;;) {
    std::string filter(BPF_MAXINSNS * sizeof(sock_filter), '\0');
    const long size = request(PTRACE_SECCOMP_GET_FILTER, tid_, filters.size(), filter.data());
    if (size < 0) return errno == ENOENT ? std::optional(filters) : std::nullopt;
    filters.push_back(filter.substr(0, static_cast<size_t>(size) * sizeof(sock_filter)));
  }
}

Thread* Threads::stop(pid_t tid) {
  Thread& thread = threads_.emplace_back(tid);
  if (thread.state() == State::running) thread.interrupt();
  if (thread.wait(SteadyClock::now() + 1s) == State::stopped) return &thread;
  threads_.pop_back();
  return nullptr;
}

bool Threads::await_stops(SteadyClock::time_point deadline) {
  const bool have_stopped =
      std::ranges::all_of(threads_, [=](Thread& thread) { return thread.wait(deadline) != State::running; });
  threads_.remove_if([](const Thread& thread) { return thread.state() == State::gone; });
  return have_stopped;
}

bool Threads::try_to_stop_all(SteadyClock::time_point deadline) {
  std::set<pid_t> known;
  for (Thread& thread : threads_) {
    known.insert(thread.tid());
    if (thread.state() == State::running) thread.interrupt();
  }
  // Only a running thread starts another.
  for (bool has_news = true; has_news;) {
    has_news = std::ranges::count(threads_, State::running, &Thread::state) != 0;
    for (const pid_t tid : threads_of(pid_)) {
      if (!known.insert(tid).second) continue;
      has_news = true;
      if (Thread& thread = threads_.emplace_back(tid); thread.state() == State::running) thread.interrupt();
    }
    if (!await_stops(deadline)) return false;
  }
  if (threads_.empty()) throw Vanished();
  return true;
}

void Threads::stop_all() {
  for (auto patience = 250ms; !try_to_stop_all(SteadyClock::now() + patience); patience *= 2) {
    release();
    if (patience > 4s)
      throw Obstacle("one of its threads keeps waiting in the kernel, where it can't be stopped");
  }
}

void Threads::run_for(std::chrono::microseconds time) {
  if (time > 1ms && std::ranges::none_of(threads_, &Thread::was_stopped_by_signal)) {
    release();  // A seized thread would have to wait for us with each signal.
  } else {
    for (Thread& thread : threads_) thread.resume();
  }
  std::this_thread::sleep_for(time);
  stop_all();
}

void Threads::release() {
  // The running ones last, as they may take long. A killed first thread is heard of only after the others.
  threads_.remove_if(
      [&](const Thread& thread) { return thread.state() != State::running && thread.tid() != pid_; });
  threads_.remove_if([&](const Thread& thread) { return thread.state() != State::running; });
  while (!threads_.empty()) threads_.pop_back();
}

std::map<uintptr_t, uintptr_t> interrupted_positions(const Memory& memory,
                                                     const x86_64::Registers& registers) {
  constexpr size_t searched_bytes = 8 << 10;
  const uintptr_t top = registers.rsp / 8 * 8;
  const std::string bytes = memory.read_up_to(top, searched_bytes);
  std::vector<uint64_t> words(bytes.size() / 8);
  bytes.copy(reinterpret_cast<char*>(words.data()), words.size() * 8);
  std::map<uintptr_t, uintptr_t> positions;
  for (size_t i = 0; i + 3 <= words.size(); ++i) {
    if (x86_64::is_saved_position(std::span<const uint64_t, 3>(&words[i], 3)))
      positions[top + i * 8] = words[i];
  }
  return positions;
}

}  // namespace memlog::launcher
