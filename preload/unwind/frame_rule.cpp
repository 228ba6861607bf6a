#include "unwind/frame_rule.h"

#include <atomic>
#include <bit>
#include <iterator>
#include <optional>

#include "os/memory.h"

namespace memlog::unwind {
namespace {

using Kind = RegisterRule::Kind;

/// No lock and no ordering: `check` is the address xor the rule, so halves from two writers match nothing.
struct Entry {
  std::atomic<uint64_t> check;
  std::atomic<uint64_t> rule;
};

// Small programs stay in the first table. The second is mapped when that one has had many misses.
constexpr unsigned small_bits = 10;
constexpr unsigned large_bits = 16;
Entry small_table[size_t{1} << small_bits];
std::atomic<Entry*> large_table;  // Published once, already zeroed by the kernel.
std::atomic<uint32_t> miss_count;

/// An address may be in either entry of a pair.
Entry* pair_for(uintptr_t pc) {
  const uint64_t hash = pc * 0x9e37'79b9'7f4a'7c15ULL;
  Entry* large = large_table.load(std::memory_order_relaxed);
  return large != nullptr ? &large[(hash >> (64 - large_bits)) & ~1ULL]
                          : &small_table[(hash >> (64 - small_bits)) & ~1ULL];
}

/// The N of an expression that starts "frame pointer + N".
std::optional<int64_t> take_fp_offset(ByteReader& code) {
  constexpr uint64_t dw_op_breg0 = 0x70;
  if (code.fixed<uint8_t>() != dw_op_breg0 + arch::fp_register) return std::nullopt;
  return static_cast<int64_t>(code.sleb());
}

/// GCC's frames for over-aligned locals. `main` often has one, and would put every stack on the slow path.
std::optional<int64_t> realigned_cfa_offset(const CfiRow& row) {
  constexpr uint64_t dw_op_deref = 0x06;
  const RegisterRule& fp = row.registers[arch::fp_register];
  if (fp.kind != Kind::at_expression) return std::nullopt;
  ByteReader fp_code = row.expression(fp.value);
  ByteReader cfa_code = row.expression(row.cfa_expression);
  const std::optional<int64_t> offset = take_fp_offset(cfa_code);
  const bool matches = take_fp_offset(fp_code) == 0 && fp_code.at_end() &&
                       cfa_code.fixed<uint8_t>() == dw_op_deref && cfa_code.at_end();
  return matches ? offset : std::nullopt;
}

}  // namespace

FrameRule simplified(const CfiRow& row) {
  constexpr FrameRule complex{.kind = FrameRule::complex};
  const RegisterRule& return_address = row.registers[row.return_register];
  const RegisterRule& fp = row.registers[arch::fp_register];
  if (return_address.kind == Kind::undefined) return {.kind = FrameRule::outermost};
  if (row.is_signal_frame || return_address.kind != Kind::at_offset) return complex;
  if (row.registers[arch::sp_register].kind != Kind::same) return complex;

  FrameRule rule;
  int64_t cfa_offset = row.cfa_offset;
  int64_t fp_offset = 0;
  if (row.cfa_is_expression) {
    const std::optional<int64_t> offset = realigned_cfa_offset(row);
    if (!offset) return complex;
    rule.kind = FrameRule::realigned;
    cfa_offset = *offset;
  } else {
    if (row.cfa_register != arch::sp_register && row.cfa_register != arch::fp_register) return complex;
    if (fp.kind != Kind::same && (fp.kind != Kind::at_offset || fp.value == 0)) return complex;
    rule.kind = row.cfa_register == arch::sp_register ? FrameRule::from_sp : FrameRule::from_fp;
    fp_offset = fp.value;
  }
  rule.cfa_offset = cfa_offset;
  rule.return_offset = return_address.value;
  rule.fp_offset = fp_offset;
  const bool fits = rule.cfa_offset == cfa_offset && rule.return_offset == return_address.value &&
                    rule.fp_offset == fp_offset;
  return fits ? rule : complex;
}

FrameRule cached_rule(uintptr_t pc) {
  const Entry* pair = pair_for(pc);
  for (const Entry* entry = pair; entry != pair + 2; ++entry) {
    const uint64_t rule = entry->rule.load(std::memory_order_relaxed);
    if ((entry->check.load(std::memory_order_relaxed) ^ rule) == pc) return std::bit_cast<FrameRule>(rule);
  }
  return {};
}

void cache_rule(uintptr_t pc, FrameRule rule) {
  const uint32_t misses = miss_count.fetch_add(1, std::memory_order_relaxed);
  if (misses == std::size(small_table) && large_table.load(std::memory_order_relaxed) == nullptr) {
    large_table.store(static_cast<Entry*>(os::map_private(sizeof(Entry) << large_bits)),
                      std::memory_order_relaxed);
  }
  Entry* pair = pair_for(pc);
  const bool first_is_free = pair[0].rule.load(std::memory_order_relaxed) == 0;
  const bool second_is_free = pair[1].rule.load(std::memory_order_relaxed) == 0;
  Entry& entry = pair[first_is_free ? 0 : second_is_free ? 1 : misses % 2];
  entry.rule.store(std::bit_cast<uint64_t>(rule), std::memory_order_relaxed);
  entry.check.store(std::bit_cast<uint64_t>(rule) ^ pc, std::memory_order_relaxed);
}

void forget_cached_rules() {
  Entry* large = large_table.load(std::memory_order_relaxed);
  Entry* table = large != nullptr ? large : small_table;
  const size_t count = size_t{1} << (large != nullptr ? large_bits : small_bits);
  for (size_t i = 0; i < count; ++i) {
    table[i].check.store(0, std::memory_order_relaxed);
    table[i].rule.store(0, std::memory_order_relaxed);
  }
  miss_count.store(0, std::memory_order_relaxed);
}

}  // namespace memlog::unwind
