#include "os/call_filters.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>

#include "os/memory.h"
#include "os/system_call.h"

namespace memlog::os {

/// Its instructions follow it.
struct KnownFilter {
  KnownFilter* next;
  std::atomic<size_t> length;
};

namespace {

/// Only grows. Each release that adds a filter pairs with the acquire of a reader.
std::atomic<KnownFilter*> filters;
std::atomic<bool> has_unknown_filter;

std::optional<uint32_t> compute(unsigned operation, uint32_t a, uint32_t b) {
  switch (operation) {
    case BPF_ADD: return a + b;
    case BPF_SUB: return a - b;
    case BPF_MUL: return a * b;
    case BPF_DIV: return b != 0 ? std::optional(a / b) : std::nullopt;
    case BPF_OR: return a | b;
    case BPF_AND: return a & b;
    case BPF_XOR: return a ^ b;
    case BPF_LSH: return a << b % 32;
    case BPF_RSH: return a >> b % 32;
    case BPF_NEG: return -a;
    default: return std::nullopt;
  }
}

bool holds(unsigned comparison, uint32_t a, uint32_t b) {
  switch (comparison) {
    case BPF_JEQ: return a == b;
    case BPF_JGT: return a > b;
    case BPF_JGE: return a >= b;
    default: return (a & b) != 0;
  }
}

/// Classic BPF, as far as seccomp allows it.
uint32_t run(std::span<const sock_filter> filter, const seccomp_data& data) {
  uint32_t a = 0;
  uint32_t x = 0;
  uint32_t memory[BPF_MEMWORDS]{};
  for (size_t at = 0; at < filter.size(); ++at) {
    const auto [code, if_true, if_false, k] = filter[at];
    const uint32_t operand = BPF_SRC(code) == BPF_X ? x : k;
    switch (BPF_CLASS(code)) {
      case BPF_LD:
      case BPF_LDX: {
        uint32_t& target = BPF_CLASS(code) == BPF_LD ? a : x;
        target = BPF_MODE(code) == BPF_MEM   ? memory[k % BPF_MEMWORDS]
                 : BPF_MODE(code) == BPF_LEN ? sizeof data
                                             : k;
        if (BPF_MODE(code) != BPF_ABS) break;
        if (k > sizeof data - sizeof target) return SECCOMP_RET_ALLOW;
        std::memcpy(&target, reinterpret_cast<const char*>(&data) + k, sizeof target);
        break;
      }
      case BPF_ST: memory[k % BPF_MEMWORDS] = a; break;
      case BPF_STX: memory[k % BPF_MEMWORDS] = x; break;
      case BPF_ALU: {
        const std::optional<uint32_t> result = compute(BPF_OP(code), a, operand);
        if (!result) return SECCOMP_RET_KILL_THREAD;
        a = *result;
        break;
      }
      case BPF_JMP:
        at += BPF_OP(code) == BPF_JA ? k : holds(BPF_OP(code), a, operand) ? if_true : if_false;
        break;
      case BPF_RET: return BPF_RVAL(code) == BPF_A ? a : k;
      default: a = x = BPF_MISCOP(code) == BPF_TAX ? a : x;
    }
  }
  return SECCOMP_RET_ALLOW;
}

long call_if_allowed(long number, long a, long b, long c, long d, long e, long f) {
  if (verdict_on({number, {a, b, c, d, e, f}}) != Verdict::allowed) return -EPERM;
  return arch::system_call(number, a, b, c, d, e, f);
}

}  // namespace

Verdict verdict_of(std::span<const sock_filter> filter, const SystemCall& call) {
  seccomp_data data{};
  data.nr = static_cast<int>(call.number);
  data.arch = arch::elf_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
  data.instruction_pointer = reinterpret_cast<uintptr_t>(&call_if_allowed);
  std::memcpy(data.args, call.arguments.data(), sizeof data.args);
  switch (run(filter, data) & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ALLOW:
    case SECCOMP_RET_LOG: return Verdict::allowed;
    case SECCOMP_RET_ERRNO: return Verdict::fails;
    // A trap, a tracer or a supervisor may end the process too.
    default: return Verdict::fatal;
  }
}

Verdict verdict_on(const SystemCall& call) {
  Verdict worst = has_unknown_filter.load(std::memory_order_relaxed) ? Verdict::fatal : Verdict::allowed;
  for (const KnownFilter* filter = filters.load(std::memory_order_acquire); filter != nullptr;
       filter = filter->next) {
    const std::span instructions(reinterpret_cast<const sock_filter*>(filter + 1),
                                 filter->length.load(std::memory_order_relaxed));
    worst = std::max(worst, verdict_of(instructions, call));
  }
  return worst;
}

KnownFilter* add_filter(std::span<const sock_filter> filter) {
  auto* copy = static_cast<KnownFilter*>(map_private(sizeof(KnownFilter) + filter.size_bytes()));
  if (copy != nullptr) {
    std::memcpy(reinterpret_cast<sock_filter*>(copy + 1), filter.data(), filter.size_bytes());
    copy->length.store(filter.size(), std::memory_order_relaxed);
    while (!filters.compare_exchange_weak(copy->next, copy, std::memory_order_release,
                                          std::memory_order_relaxed)) {
    }
  } else {
    has_unknown_filter.store(true, std::memory_order_relaxed);
  }
  guarded_call.store(call_if_allowed, std::memory_order_relaxed);
  return copy;
}

void drop_filter(KnownFilter& filter) { filter.length.store(0, std::memory_order_relaxed); }

}  // namespace memlog::os
