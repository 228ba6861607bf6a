// A store to a truncated log raises SIGBUS, and the kernel kills a thread that has it blocked, whatever the
// handler. So before a thread that blocks it writes to the log, the tracer unblocks it, and the block is only
// *pretended*: the program is told that it is there, and it is put back wherever the mask is saved or
// inherited.
#pragma once

#include <csignal>
#include <cstdint>

namespace memlog::os {

/// A signal's bit in the kernel's masks.
constexpr uint64_t mask_of(int signal) { return uint64_t{1} << (signal - 1); }

inline uint64_t bits_of(const sigset_t& set) { return set.__val[0]; }
inline bool has_bus(const sigset_t& set) { return (bits_of(set) & mask_of(SIGBUS)) != 0; }

struct BusMask {
  /// Unless it is `pretended`, the kernel's mask is the program's.
  enum class State : uint8_t { unchecked, open, pretended } state;
  /// What was blocked with it. If one of these no longer is, an older mask has come back where no hook saw
  /// it.
  uint64_t companions;
};
inline constinit thread_local BusMask bus_mask [[gnu::tls_model("initial-exec")]]{};

/// Must keep the thread from the log until it has called open_bus. Null while the tracer has no SIGBUS
/// handler.
inline void (*on_bus_unchecked)() = nullptr;

/// The kernel's mask is the program's again, and may block SIGBUS.
inline void uncheck_bus() {
  bus_mask.state = BusMask::State::unchecked;
  if (on_bus_unchecked != nullptr) on_bus_unchecked();
}

/// Asks the kernel, and unblocks SIGBUS if it is blocked.
void open_bus();

/// Whether the program believes it blocked where it is not.
bool is_bus_block_pretended();

/// Blocks it for the program.
void block_bus();

/// Makes a pretended block real.
void restore_bus_block();

/// `change` is pthread_sigmask or sigprocmask.
using ChangeMask = int (*)(int, const sigset_t*, sigset_t*);
int change_programs_mask(ChangeMask change, int how, const sigset_t* set, sigset_t* previous);

/// Spans a signal handler, whose mask the kernel sets and takes back by itself.
class HandlerMask {
 public:
  HandlerMask(ucontext_t& context, bool blocks_bus);
  ~HandlerMask();
  HandlerMask(const HandlerMask&) = delete;
  HandlerMask& operator=(const HandlerMask&) = delete;

  /// Of the interrupted code.
  [[nodiscard]] bool was_pretended() const { return was_pretended_; }
  /// The interrupted code goes on with a real block.
  void restore_block() { was_pretended_ = false; }

 private:
  sigset_t& interrupted_;
  BusMask saved_;
  bool was_pretended_;
};

}  // namespace memlog::os
