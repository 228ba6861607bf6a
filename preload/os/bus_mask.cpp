#include "os/bus_mask.h"

#include <atomic>

#include "os/system_call.h"

namespace memlog::os {
namespace {

using State = BusMask::State;

constexpr uint64_t bus = mask_of(SIGBUS);
/// The kernel and the C library take these out of a mask that the program sets.
constexpr uint64_t unblockable = mask_of(SIGKILL) | mask_of(SIGSTOP) | mask_of(32) | mask_of(33);

uint64_t kernels_mask() {
  uint64_t mask = 0;
  call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  return mask;
}

bool is_pretended_under(uint64_t mask) {
  return bus_mask.state == State::pretended && (bus_mask.companions & ~mask) == 0;
}

/// `mask` follows `earlier`, and may be a passing one, so the companions of a pretended block only get fewer.
void pretend(uint64_t mask, uint64_t earlier) {
  bus_mask.companions =
      mask & ~(bus | unblockable) & (is_pretended_under(earlier) ? bus_mask.companions : UINT64_MAX);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  bus_mask.state = State::pretended;
}

}  // namespace

void open_bus() {
  if (on_bus_unchecked == nullptr) return;
  const uint64_t mask = kernels_mask();
  if ((mask & bus) == 0) return;
  pretend(mask, mask);
  call(SYS_rt_sigprocmask, SIG_UNBLOCK, &bus, nullptr, sizeof bus);
}

bool is_bus_block_pretended() {
  return bus_mask.state == State::pretended && is_pretended_under(kernels_mask());
}

void block_bus() {
  call(SYS_rt_sigprocmask, SIG_BLOCK, &bus, nullptr, sizeof bus);
  uncheck_bus();
}

void restore_bus_block() {
  if (bus_mask.state != State::pretended) return;
  is_bus_block_pretended() ? block_bus() : uncheck_bus();
}

int change_programs_mask(ChangeMask change, int how, const sigset_t* set, sigset_t* previous) {
  const bool names_bus = set != nullptr && has_bus(*set);
  if (bus_mask.state != State::pretended) {
    const int result = change(how, set, previous);
    if (names_bus && how != SIG_UNBLOCK && bus_mask.state != State::pretended) uncheck_bus();
    return result;
  }

  // The pretence goes on, since a signal handler that made the block real would lose it as it returned.
  sigset_t passed{};
  if (set != nullptr) passed = *set;
  if (set == nullptr) how = SIG_BLOCK;
  const auto applied = [how, named = bits_of(passed)](uint64_t mask) {
    return how == SIG_SETMASK ? named : how == SIG_BLOCK ? mask | named : mask & ~named;
  };
  sigset_t own_previous{};
  if (previous == nullptr) previous = &own_previous;
  const BusMask earlier = bus_mask;
  const bool unblocks = how == SIG_UNBLOCK ? names_bus : how == SIG_SETMASK && !names_bus;
  // One that is pending arrives during the call, and is then the program's to handle.
  if (unblocks) bus_mask.state = State::open;
  if (!unblocks) passed.__val[0] &= ~bus;
  const int result = change(how, &passed, previous);
  if (unblocks) bus_mask = earlier;
  if (result != 0) return result;

  const uint64_t before = bits_of(*previous);
  if (is_pretended_under(before)) previous->__val[0] |= bus;
  const uint64_t after = applied(bits_of(*previous));
  if ((after & bus) == 0) {
    bus_mask.state = State::open;
  } else if ((before & bus) != 0 && how != SIG_SETMASK) {
    uncheck_bus();
  } else {
    pretend(after, before);
  }
  return 0;
}

HandlerMask::HandlerMask(ucontext_t& context, bool blocks_bus)
    : interrupted_(context.uc_sigmask),
      saved_(bus_mask),
      was_pretended_(!has_bus(interrupted_) && is_pretended_under(bits_of(interrupted_))) {
  if (was_pretended_) interrupted_.__val[0] |= bus;
  if (blocks_bus) uncheck_bus();
}

HandlerMask::~HandlerMask() {
  const bool is_blocked = has_bus(interrupted_);
  if (was_pretended_ && is_blocked) {
    interrupted_.__val[0] &= ~bus;
    bus_mask = saved_;
  } else if (is_blocked || saved_.state == State::unchecked) {
    uncheck_bus();
  } else {
    bus_mask.state = State::open;
  }
}

}  // namespace memlog::os
