#include "unwind/frame_rule.h"

#include <optional>

#include "os/memory.h"

namespace memlog::unwind {
namespace {

using Kind = RegisterRule::Kind;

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

FrameRule::FrameRule(Kind kind, int64_t cfa_offset, int64_t return_offset, int64_t fp_offset)
    : bits_(static_cast<uint64_t>(cfa_offset) << 40 | uint64_t{static_cast<uint16_t>(fp_offset / 8)} << 24 |
            uint64_t{static_cast<uint16_t>(return_offset / 8)} << 8 | kind) {
  if (this->cfa_offset() != cfa_offset || this->return_offset() != return_offset ||
      this->fp_offset() != fp_offset)
    bits_ = complex;
}

FrameRule simplified(const CfiRow& row) {
  const FrameRule complex(FrameRule::complex);
  const RegisterRule& return_address = row.registers[row.return_register];
  const RegisterRule& fp = row.registers[arch::fp_register];
  if (return_address.kind == Kind::undefined) return FrameRule(FrameRule::outermost);
  if (row.is_signal_frame || return_address.kind != Kind::at_offset) return complex;
  if (row.registers[arch::sp_register].kind != Kind::same) return complex;

  FrameRule::Kind kind = FrameRule::realigned;
  int64_t cfa_offset = row.cfa_offset;
  int64_t fp_offset = 0;
  if (row.cfa_is_expression) {
    const std::optional<int64_t> offset = realigned_cfa_offset(row);
    if (!offset) return complex;
    cfa_offset = *offset;
  } else {
    if (row.cfa_register != arch::sp_register && row.cfa_register != arch::fp_register) return complex;
    if (fp.kind != Kind::same && (fp.kind != Kind::at_offset || fp.value == 0)) return complex;
    kind = row.cfa_register == arch::sp_register ? FrameRule::from_sp : FrameRule::from_fp;
    fp_offset = fp.value;
  }
  return {kind, cfa_offset, return_address.value, fp_offset};
}

void RuleCache::add(uintptr_t pc, FrameRule rule) {
  const uint32_t misses = miss_count_.fetch_add(1, std::memory_order_relaxed);
  if (misses == small_count && large_.load(std::memory_order_relaxed) == nullptr) {
    large_.store(static_cast<Entry*>(os::map_private(sizeof(Entry) * large_count)),
                 std::memory_order_relaxed);
  }
  Entry* pair = pair_for(pc);
  const bool first_is_free = pair[0].rule.load(std::memory_order_relaxed) == 0;
  const bool second_is_free = pair[1].rule.load(std::memory_order_relaxed) == 0;
  Entry& entry = pair[first_is_free ? 0 : second_is_free ? 1 : misses % 2];
  entry.rule.store(std::bit_cast<uint64_t>(rule), std::memory_order_relaxed);
  entry.check.store(std::bit_cast<uint64_t>(rule) ^ pc, std::memory_order_relaxed);
}

void RuleCache::forget_all() {
  Entry* large = large_.load(std::memory_order_relaxed);
  Entry* table = large != nullptr ? large : small_;
  const size_t count = large != nullptr ? large_count : small_count;
  for (size_t i = 0; i < count; ++i) {
    table[i].check.store(0, std::memory_order_relaxed);
    table[i].rule.store(0, std::memory_order_relaxed);
  }
  miss_count_.store(0, std::memory_order_relaxed);
  has_forgotten_.store(true, std::memory_order_relaxed);
}

}  // namespace memlog::unwind
