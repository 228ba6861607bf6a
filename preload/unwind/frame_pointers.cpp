// The walker's way through code that has no unwind tables.
//
// The register may hold anything, so a chain of frame records counts only once it has led to a return
// address in a module.
#include "format/scripts.h"
#include "os/loaded_modules.h"
#include "unwind/call_sites.h"
#include "unwind/modules.h"
#include "unwind/walker.h"

namespace memlog::unwind {
namespace {

constexpr uintptr_t largest_frame_bytes = 16 << 20;
constexpr uintptr_t record_bytes = 2 * sizeof(uintptr_t);

}  // namespace

[[gnu::noinline]] bool Walker::cross_by_frame_pointers(Place& place, FrameRule::Kind kind,
                                                       bool is_interrupted) {
  if (kind == FrameRule::generated && !follows_generated_code) return false;
  if (!has_left_tables.load(std::memory_order_relaxed))
    has_left_tables.store(true, std::memory_order_relaxed);
  uint32_t sure_count = frame_count_;
  for (uintptr_t fp = 0, caller = 0; kind != FrameRule::dead_end; is_interrupted = false) {
    const bool has_record = read(place.fp_slot, fp) && fp - place.sp < largest_frame_bytes;
    // Any other page may be gone by the next walk.
    if (has_record && !(memory_.knows(fp) && memory_.knows(fp + sizeof fp))) is_repeatable_ = false;
    const bool is_linked =
        has_record && read(fp + sizeof fp, caller) && (caller = arch::without_signature(caller)) != 0;
    if (kind == FrameRule::untabled) {
      const bool is_own = is_linked && is_own_record(place, fp, caller);
      // Where a function is interrupted, it may be yet to make its record.
      if (!is_interrupted && frame_count_ == sure_count)
        rule_cache.add(place.pc, FrameRule(is_own ? FrameRule::chained : FrameRule::dead_end));
      if (!is_own) break;
    }
    if (!is_linked) break;

    const FrameRule rule = rule_for(caller);
    kind = rule.kind();
    place = {caller, fp + record_bytes, fp};
    const bool is_sure =
        kind != FrameRule::generated && (kind == FrameRule::complex || is_return_address(caller));
    if (is_sure && kind <= FrameRule::complex) {
      if (recover_stack_pointer(place, rule)) return true;
      kind = FrameRule::dead_end;
    }
    if (!is_sure && kind != FrameRule::generated) break;
    push(caller, place.sp);
    if (is_sure) sure_count = frame_count_;
    if (frame_count_ == max_frames_ || (kind == FrameRule::generated && !follows_generated_code))
      return false;
  }
  frame_count_ = sure_count;
  push(format::cut_short_frame, 0);
  return false;
}

/// A function that keeps no frame pointer may leave its caller's in the register, and following that would
/// drop the caller unseen. The true return address is then among the words below the record.
bool Walker::is_own_record(const Place& place, uintptr_t fp, uintptr_t caller) {
  const os::AddressRange module = os::module_range_at(reinterpret_cast<void*>(place.pc - 1));
  const auto may_hold_pc = [&](uintptr_t function) {
    return module.contains(function) && function <= place.pc && row_for(function) == nullptr;
  };
  const uintptr_t owner = callee_before(caller).value_or(0);
  const uintptr_t known_start = may_hold_pc(owner) ? owner : 0;

  constexpr uintptr_t most_bytes = 256 << 10;
  for (uintptr_t slot = place.sp, word = 0; slot < fp; slot += sizeof word) {
    if (slot - place.sp > most_bytes || !memory_.read(slot, word)) return known_start != 0;
    word = arch::without_signature(word);
    const std::optional<uintptr_t> callee = callee_before(word);
    if (!callee || is_in_loader(word)) continue;
    // Other return addresses are left over from calls that have ended.
    const bool calls_nearer =
        *callee > known_start && may_hold_pc(*callee) && (word <= *callee || word > place.pc);
    const CfiRow* row = known_start == 0 ? row_for(word - 1) : nullptr;
    const bool may_own_record = row != nullptr &&
                                row->registers[arch::fp_register].kind != RegisterRule::Kind::same &&
                                (arch::record_is_anywhere || row->cfa_register == arch::fp_register) &&
                                (owner == 0 || owner == interpreter_.function_start());
    if (calls_nearer || may_own_record) return false;
  }
  return true;
}

/// Where a record may be anywhere in its frame, only the caller's own record tells where that frame starts.
bool Walker::recover_stack_pointer(Place& place, FrameRule rule) {
  if (!arch::record_is_anywhere || (rule.kind() != FrameRule::from_sp && rule.kind() != FrameRule::complex))
    return true;
  uintptr_t fp = 0;
  if (rule.fp_offset() == 0 || !read(place.fp_slot, fp) || fp - place.sp >= largest_frame_bytes) return false;
  place.sp = fp - static_cast<uintptr_t>(rule.fp_offset() + rule.cfa_offset());
  return true;
}

}  // namespace memlog::unwind
