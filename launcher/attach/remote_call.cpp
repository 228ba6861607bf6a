#include "launcher/attach/remote_call.h"

#include <csignal>
#include <thread>

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;
using State = Thread::State;
using x86_64::Registers;

/// The end of a module's code is the end of a page only by chance, and the rest of that page is never run.
/// These modules are never unloaded.
uintptr_t spare_code_in(const Image& image) {
  std::vector<LoadedModule> modules(image.first_modules.rbegin(), image.first_modules.rend());
  modules.insert(modules.begin(), image.loader);
  for (const LoadedModule& module : modules) {
    const uintptr_t end = module.code.start + module.code.size_bytes;
    if (-end % x86_64::page_bytes >= x86_64::calling_code().size()) return end;
  }
  throw Obstacle("its modules leave no room for the few bytes of code that attaching needs");
}

/// Its lock may belong to a thread that a signal has stopped too.
void let_others_run(const Thread& caller, pid_t pid) {
  std::list<Thread> others;
  for (const pid_t tid : threads_of(pid)) {
    if (tid == caller.tid() || TaskStatus(tid).number("TracerPid") != 0) continue;
    if (Thread& other = others.emplace_back(tid); other.wait(SteadyClock::now() + 100ms) == State::stopped)
      other.resume();
  }
  std::this_thread::sleep_for(1ms);
}

class CallInProgress {
 public:
  CallInProgress(Thread& thread, const Image& image, const RemoteCall& call)
      : thread_(thread),
        image_(image),
        call_(call),
        registers_(thread.registers()),
        vector_state_(thread.vector_state()),
        blocked_signals_(thread.blocked_signals()),
        code_(spare_code_in(image)),
        displaced_(image.memory.read_all(code_, x86_64::calling_code().size())) {}

  void begin() const {
    constexpr uintptr_t red_zone_bytes = 128;
    const uintptr_t data = (registers_.rsp - red_zone_bytes - call_.data.size()) / 16 * 16;
    constexpr size_t call_bytes = 7;
    std::string call_before = image_.memory.read_up_to(registers_.rip - call_bytes, call_bytes);
    call_before.resize(call_bytes);
    const x86_64::SignalFrame frame =
        x86_64::signal_frame(data, registers_, vector_state_, blocked_signals_, call_before);
    image_.memory.write(data, call_.data);
    image_.memory.write(frame.address, frame.bytes);
    image_.memory.write(code_, x86_64::calling_code());

    Registers start = registers_;
    start.rip = code_;
    start.rsp = frame.address;
    start.r12 = image_.c_library.address("__errno_location");
    start.r13 = call_.function;
    start.r14 = call_.first;
    start.r15 = call_.second;
    if (!call_.data.empty()) (call_.data_is_second ? start.r15 : start.r14) += data;
    start.system_call = -1;
    constexpr uint64_t direction_flag = 1 << 10;
    start.flags &= ~direction_flag;
    thread_.set_registers(start);
    // Signals wait for the thread to be itself again. The kernel would answer a blocked fault by dropping its
    // handler.
    const auto bit = [](int signal) { return uint64_t{1} << (signal - 1); };
    thread_.set_blocked_signals(blocked_signals_ | ~(bit(SIGSEGV) | bit(SIGBUS) | bit(SIGSYS)));
  }

  /// Runs the thread to the end of the system call that follows the function, or of the wait that it gave up.
  std::optional<uint64_t> run() {
    for (bool has_ended = false;; has_ended = !has_ended) {
      run_to_system_call();
      Registers now = thread_.registers();
      waits_for_lock_ = !has_ended && now.system_call == x86_64::futex_call;
      if (has_ended && now.rip == code_ + x86_64::end_of_call_offset) return now.rdi;
      if (has_ended && call_.gives_up_on_lock && now.is_asleep()) return std::nullopt;
      if (call_.on_system_call && call_.on_system_call(now, has_ended)) thread_.set_registers(now);
    }
  }

  /// By ptrace, since sigreturn would lose how long an interrupted sleep has left. The registers come last:
  /// until then the frame would still do it all.
  void end() const {
    thread_.set_blocked_signals(blocked_signals_);
    thread_.set_vector_state(vector_state_);
    thread_.set_registers(registers_);
    image_.memory.write(code_, displaced_);
    // Back to the kind of stop that it came from, after which the kernel restarts its system call.
    thread_.interrupt();
    thread_.resume();
    if (thread_.wait(SteadyClock::time_point::max()) != State::stopped) throw Vanished();
  }

 private:
  void run_to_system_call() {
    for (thread_.resume(Thread::Until::system_call);;) {
      const State state = thread_.wait(SteadyClock::now() + 20ms);
      if (state == State::in_system_call) return;
      if (state == State::gone) throw Vanished();
      if (state == State::stopped) {
        thread_.resume(Thread::Until::system_call);
        continue;
      }
      if (thread_.was_stopped_by_signal() && waits_for_lock_) let_others_run(thread_, image_.pid);
      if (call_.gives_up_on_lock && waits_for_lock_) thread_.interrupt();
      // Counted, not timed, as the launcher may have been suspended.
      constexpr int most_waits = 1000;
      if (++wait_count_ > most_waits) throw Obstacle("it doesn't run. Is it frozen, or deadlocked?");
    }
  }

  Thread& thread_;
  const Image& image_;
  const RemoteCall& call_;
  const Registers registers_;
  const std::string vector_state_;
  const uint64_t blocked_signals_;
  const uintptr_t code_;
  const std::string displaced_;
  bool waits_for_lock_ = false;
  int wait_count_ = 0;
};

}  // namespace

std::optional<uint64_t> call_in(Thread& thread, const Image& image, const RemoteCall& call) {
  CallInProgress progress(thread, image, call);
  progress.begin();
  const std::optional<uint64_t> result = progress.run();
  progress.end();
  return result;
}

}  // namespace memlog::launcher
