#include "unwind/walker.h"

#include <dlfcn.h>

#include <utility>

#include "unwind/call_sites.h"
#include "unwind/expression.h"
#include "unwind/frame_index.h"
#include "unwind/modules.h"

namespace memlog::unwind {
namespace {

using Kind = RegisterRule::Kind;

/// What outlasts the unloading of a module, for programs that load the same ones again and again.
constinit RuleCache rules_of_builds;

uintptr_t offset_by(uintptr_t address, int64_t offset) { return address + static_cast<uintptr_t>(offset); }

/// 0 outside any module.
uintptr_t module_start_at(uintptr_t pc) { return os::module_range_at(reinterpret_cast<void*>(pc)).start; }

std::optional<uintptr_t> callers_value(const CfiRow& row, unsigned number, uintptr_t cfa,
                                       const arch::Registers& registers, CheckedMemory& memory) {
  const RegisterRule& rule = row.registers[number];
  std::optional<uintptr_t> slot;
  switch (rule.kind) {
    case Kind::same: return number == arch::sp_register ? cfa : registers.values[number];
    case Kind::undefined: return 0;
    case Kind::is_offset: return offset_by(cfa, rule.value);
    case Kind::in_register: return registers.values[rule.value];
    case Kind::is_expression: return evaluate(row.expression(rule.value), cfa, registers, memory);
    case Kind::at_offset: slot = offset_by(cfa, rule.value); break;
    case Kind::at_expression: slot = evaluate(row.expression(rule.value), cfa, registers, memory); break;
  }
  uintptr_t word = 0;
  return slot && memory.read(*slot, word) ? std::optional(word) : std::nullopt;
}

}  // namespace

bool apply_row(const CfiRow& row, arch::Registers& registers, CheckedMemory& memory) {
  const std::optional<uintptr_t> cfa =
      row.cfa_is_expression ? evaluate(row.expression(row.cfa_expression), std::nullopt, registers, memory)
                            : offset_by(registers.values[row.cfa_register], row.cfa_offset);
  if (!cfa) return false;
  arch::Registers caller;
  for (unsigned number = 0; number < arch::register_count; ++number) {
    // A register that can't be recovered matters only if a later frame needs it, and then ends the walk.
    caller.values[number] = callers_value(row, number, *cfa, registers, memory).value_or(0);
  }
  caller.pc = arch::without_signature(caller.values[row.return_register]);
  const bool moved =
      caller.pc != registers.pc || caller.values[arch::sp_register] != registers.values[arch::sp_register];
  registers = caller;
  return moved && caller.pc != 0;
}

Frames Walker::walk(Caller caller) {
  memory_.begin_walk(reinterpret_cast<uintptr_t>(caller.record));
  frame_count_ = 0;
  if (!walk_by_rules(caller.pc(), caller.sp(), reinterpret_cast<uintptr_t>(caller.record)))
    walk_with_registers(caller);
  return {frames_, frame_count_};
}

Frames Walker::walk(const ucontext_t& interrupted) {
  frame_count_ = 0;
  arch::load_context(interrupted, registers_);
  memory_.begin_walk(registers_.values[arch::sp_register], false);
  bool is_interrupted = true;
  bool has_tried_rules = false;
  while (frame_count_ < max_frames_) {
    // Only an interrupted frame can be in a prologue, so the cached rules usually do for all the others.
    if (!is_interrupted && !has_tried_rules) {
      const uint32_t frames_so_far = frame_count_;
      const auto fp_slot = reinterpret_cast<uintptr_t>(&registers_.values[arch::fp_register]);
      if (walk_by_rules(registers_.pc, registers_.values[arch::sp_register], fp_slot)) break;
      has_tried_rules = true;
      frame_count_ = frames_so_far;
    }
    if (!take_frame(is_interrupted)) break;
  }
  return {frames_, frame_count_};
}

uintptr_t Walker::frame_end(Caller caller) {
  const FrameRule rule = rule_for(caller.pc());
  if (rule.kind() == FrameRule::from_fp) return offset_by(caller.record[0], rule.cfa_offset());
  uintptr_t end = rule.kind() == FrameRule::from_sp ? offset_by(caller.sp(), rule.cfa_offset()) : 0;
  if (rule.kind() == FrameRule::realigned) memory_.read(offset_by(caller.record[0], rule.cfa_offset()), end);
  return end;
}

bool Walker::is_in_module(uintptr_t return_address) {
  return return_address != 0 && rule_for(return_address).kind() != FrameRule::generated;
}

/// False if it meets a complex frame. The frame pointer is read only by a frame that uses it as one: most
/// code keeps data in that register, which would make every walk look new.
bool Walker::walk_by_rules(uintptr_t pc, uintptr_t sp, uintptr_t fp_slot) {
  slot_count_ = 0;
  is_repeatable_ = true;
  while (pc != 0 && frame_count_ < max_frames_) {
    push(pc, sp);
    if (frame_count_ == max_frames_) break;
    const FrameRule rule = rule_for(pc);
    if (rule.kind() == FrameRule::outermost) break;
    if (rule.kind() >= FrameRule::complex) [[unlikely]] {
      if (rule.kind() == FrameRule::complex) return false;
      Place place{pc, sp, fp_slot};
      if (!cross_by_frame_pointers(place, rule.kind(), false)) break;
      pc = place.pc;
      sp = place.sp;
      fp_slot = place.fp_slot;
      continue;
    }

    uintptr_t base = sp;
    if (rule.kind() != FrameRule::from_sp && !read(fp_slot, base)) break;
    sp = offset_by(base, rule.cfa_offset());
    if (rule.kind() == FrameRule::realigned) {
      if (!read(sp, sp)) break;
      fp_slot = base;
    } else if (rule.fp_offset() != 0) {
      fp_slot = offset_by(sp, rule.fp_offset());
    }
    const uintptr_t return_slot = offset_by(sp, rule.return_offset());
    const bool is_new_page = !memory_.knows(return_slot);
    if (!read(return_slot, pc)) break;
    pc = arch::without_signature(pc);
    if (is_new_page && !is_in_module(pc)) [[unlikely]]
      is_repeatable_ = false;
  }
  return true;
}

/// Starts here, where the registers are known, and passes over the tracer's own frames.
[[gnu::noinline]] void Walker::walk_with_registers(Caller caller) {
  constexpr unsigned max_own_frames = 16;
  is_repeatable_ = false;
  arch::capture(registers_);
  memory_.begin_walk(registers_.values[arch::sp_register]);
  bool is_interrupted = true;
  for (unsigned own_frames = 0; registers_.values[arch::sp_register] != caller.sp(); ++own_frames) {
    if (own_frames == max_own_frames || !step(registers_, is_interrupted)) return;
  }
  frame_count_ = 0;
  while (take_frame(is_interrupted)) {
  }
}

/// Pushes the frame of registers_, and moves them on. False if the walk is over.
bool Walker::take_frame(bool& is_interrupted) {
  uintptr_t& sp = registers_.values[arch::sp_register];
  uintptr_t& fp = registers_.values[arch::fp_register];
  Place place{registers_.pc + (is_interrupted ? 1 : 0), sp, reinterpret_cast<uintptr_t>(&fp)};
  const bool was_interrupted = is_interrupted;
  push(place.pc, sp);
  if (frame_count_ == max_frames_) return false;
  if (step(registers_, is_interrupted)) return true;

  const uintptr_t pc = place.pc - 1;
  const FrameRule::Kind kind = !was_interrupted           ? rule_for(place.pc).kind()
                               : module_start_at(pc) == 0 ? FrameRule::generated
                               : row_for(pc) == nullptr   ? FrameRule::untabled
                                                          : FrameRule::outermost;
  slot_count_ = 0;
  is_interrupted = false;
  if (kind <= FrameRule::complex || !cross_by_frame_pointers(place, kind, was_interrupted)) return false;
  // The other registers are lost, and matter only if a later frame needs one.
  registers_.pc = place.pc;
  sp = place.sp;
  return memory_.read(place.fp_slot, fp);
}

bool Walker::step(arch::Registers& registers, bool& is_interrupted) {
  if (is_trampoline(registers.pc)) {
    is_interrupted = true;
    return step_out_of_trampoline(registers);
  }
  // A call may be its function's last instruction, so the return address can belong to the next function.
  const CfiRow* row = row_for(registers.pc - (is_interrupted ? 0 : 1));
  if (row == nullptr) return false;
  is_interrupted = row->is_signal_frame;
  return apply_row(*row, registers, memory_);
}

bool Walker::is_trampoline(uintptr_t pc) {
  if constexpr (arch::signal_trampoline_code == 0) return false;
  uint64_t code = 0;
  if (!os::is_readable(pc)) return false;
  std::memcpy(&code, reinterpret_cast<const void*>(pc), sizeof code);
  return code == arch::signal_trampoline_code;
}

bool Walker::step_out_of_trampoline(arch::Registers& registers) {
  const uintptr_t context = registers.values[arch::sp_register] + arch::signal_context_offset_bytes;
  const uintptr_t registers_end = context + offsetof(ucontext_t, uc_mcontext) + sizeof registers;
  if (!os::is_readable(context) || !os::is_readable(registers_end)) return false;
  arch::load_context(*reinterpret_cast<const ucontext_t*>(context), registers);
  return true;
}

const CfiRow* Walker::row_for(uintptr_t pc) {
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(pc), &found) != 0) return nullptr;
  const auto header = reinterpret_cast<uintptr_t>(found.dlfo_eh_frame);
  if (has_search_table(header, Bounds{})) return interpreter_.row_for(header, Bounds{}, pc);
  Bounds section;
  const uintptr_t entry = find_indexed_entry(found, pc, section);
  return interpreter_.row_in(entry, section, pc);
}

[[gnu::noinline]] FrameRule Walker::learn_rule(uintptr_t return_address) {
  if (is_trampoline(return_address)) return FrameRule(FrameRule::complex);
  const uintptr_t module = module_start_at(return_address - 1);
  if (module == 0) return FrameRule(FrameRule::generated);
  if (std::exchange(latest_module_, module) != module) {
    // The frame may lie beyond the depth, and then no stack in the log names its module.
    watch_module_at(return_address - 1);
    latest_build_ = rule_cache.has_forgotten() ? build_hash_at(return_address - 1) : 0;
  }
  const bool knows_build = latest_build_ != 0;
  const uint64_t place_in_build = latest_build_ + (return_address - module);
  FrameRule rule = knows_build ? rules_of_builds.find(place_in_build) : FrameRule();
  if (rule.kind() == FrameRule::unknown) {
    // The loader's entry has no tables. Nor has the address that a new coroutine's stack is given to return
    // to.
    const CfiRow* row = row_for(return_address - 1);
    rule = row != nullptr ? simplified(*row)
                          : FrameRule(is_in_loader(return_address) || !is_return_address(return_address)
                                          ? FrameRule::outermost
                                          : FrameRule::untabled);
    if (knows_build) rules_of_builds.add(place_in_build, rule);
  }
  rule_cache.add(return_address, rule);
  return rule;
}

}  // namespace memlog::unwind
