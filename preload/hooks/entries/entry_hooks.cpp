// The hooks that an allocator's patched functions jump to. An allocator's functions call each other past
// every table, so these count only a thread's outermost call.
#include <bit>
#include <cstddef>
#include <iterator>
#include <tuple>
#include <utility>

#include "hooks/allocator.h"
#include "hooks/annotations.h"
#include "hooks/call_shape.h"
#include "hooks/clearing.h"
#include "hooks/entries/control.h"
#include "hooks/entries/preserving.h"
#include "hooks/loader.h"
#include "hooks/next.h"
#include "recorder/blind_spots.h"
#include "recorder/heap.h"

/// The unwinder calls it for a hook through which operator new throws. It has nothing to catch.
extern "C" [[gnu::used]] int memlog_on_exception_in_allocator() {
  constexpr int continue_unwinding = 8;
  memlog::is_inside_malloc = false;
  return continue_unwinding;
}

namespace memlog {
namespace {

using patching::Entry;
using patching::HookKind;

struct KnownFunction {
  patching::Function described;
  Shape shape;
};

constexpr HookKind hook_for(const Shape& shape) {
  if (shape == allocates(0)) return HookKind::allocate;
  if (shape == allocates(1).times(0)) return HookKind::allocate_zeroed;
  if (shape == resizes(0, 1)) return HookKind::resize;
  return shape == frees(0) ? HookKind::release : HookKind::general;
}

constexpr KnownFunction known_functions[] = {
#define MEMLOG_ENTRY(name, symbol, shape) {{name, symbol, hook_for(shape)}, shape},
#define MEMLOG_FUNCTION(name, shape) MEMLOG_ENTRY(#name, #name, shape)
#include "hooks/entries/functions.inc"
// Kept apart, or the formatter would swap them.
#include "hooks/allocator_functions.inc"
#undef MEMLOG_FUNCTION
#undef MEMLOG_ENTRY
    {{"", "malloc_default", HookKind::slow_path}, is_unseen()},
    {{"", "free_default", HookKind::slow_path}, is_unseen()},
    {{"", "sdallocx_default", HookKind::slow_path}, is_unseen()},
};

/// One call of a patched function.
class EntryCall {
 public:
  [[gnu::always_inline]] EntryCall(double entry, unwind::Caller caller)
      : entry_(*std::bit_cast<const Entry*>(entry)), caller_(caller) {
    // Read now: a call that blocks may outlast its entry.
    caller_.entry = function().described.name;
  }

  [[nodiscard, gnu::always_inline]] bool is_inner() const {
    return is_inside_malloc || entry_.own_code.contains(caller_.pc()) ||
           entry_.tracer_code.contains(caller_.pc());
  }
  [[nodiscard]] AnyFunction* real() const { return reinterpret_cast<AnyFunction*>(entry_.real); }
  [[nodiscard]] const KnownFunction& function() const {
    return *reinterpret_cast<const KnownFunction*>(entry_.function);
  }
  [[nodiscard]] unwind::Caller caller() const { return caller_; }

 private:
  const Entry& entry_;
  unwind::Caller caller_;
};

template <class Call>
[[gnu::always_inline]] inline Word inside_allocator(Call call) {
  // The tracer has no C++ runtime to run a destructor with. 0x1b is a 4-byte offset from here.
  asm volatile(".cfi_personality 0x1b, memlog_on_exception_in_allocator");
  is_inside_malloc = true;
  const Word result = call();
  is_inside_malloc = false;
  return result;
}

void* as_block(Word word) { return reinterpret_cast<void*>(word); }
Word as_word(void* block) { return reinterpret_cast<Word>(block); }

Word call_and_count(const EntryCall& call, const Arguments& arguments) {
  if (call.is_inner()) return std::apply(call.real(), arguments);
  const OptionalHook function{call.caller().entry, nullptr, call.real()};
  return inside_allocator(
      [&] { return count_outermost_call(function, call.function().shape, arguments, call.caller()); });
}

Word general(Word a, Word b, Word c, Word d, Word e, Word f, double entry) {
  const Word result = call_and_count(EntryCall(entry, MEMLOG_CALLER()), {a, b, c, d, e, f});
  unwind::keep_frame();
  return result;
}

/// jemalloc leaves its fast path after 64 KiB at the latest, and so gives away a copy of that which no patch
/// covers. A thread's first time proves nothing: its call may have begun before the patches.
Word slow_path(Word a, Word b, Word c, Word d, Word e, Word f, double entry) {
  static constinit thread_local bool has_come_unseen [[gnu::tls_model("initial-exec")]];
  AnyFunction* const real = EntryCall(entry, MEMLOG_CALLER()).real();
  if (!is_inside_malloc && std::exchange(has_come_unseen, true))
    record_blind_spot({"jemalloc is inlined in the program's own functions. Link it without -flto"});
  return real(a, b, c, d, e, f);
}

template <bool Clears>
Word allocate(Word size, Word b, Word c, Word d, Word e, Word f, double entry) {
  const EntryCall call(entry, MEMLOG_CALLER());
  if (call.is_inner()) [[unlikely]]
    return call.real()(size, b, c, d, e, f);
  const Word block = inside_allocator([&] { return call.real()(size, b, c, d, e, f); });
  if constexpr (Clears) clear_new_block(as_block(block), size);
  return as_word(note_allocation(as_block(block), size, call.caller()));
}

Word allocate_zeroed(Word count, Word size, Word c, Word d, Word e, Word f, double entry) {
  const EntryCall call(entry, MEMLOG_CALLER());
  if (call.is_inner()) [[unlikely]]
    return call.real()(count, size, c, d, e, f);
  if (next_functions.loader_code.contains(call.caller().pc())) [[unlikely]]
    on_loaders_calloc(size);
  return as_word(noting_allocation(count * size, call.caller(), [&] {
    return as_block(inside_allocator([&] { return call.real()(count, size, c, d, e, f); }));
  }));
}

Word resize(Word block, Word size, Word c, Word d, Word e, Word f, double entry) {
  const EntryCall call(entry, MEMLOG_CALLER());
  if (call.is_inner()) [[unlikely]]
    return call.real()(block, size, c, d, e, f);
  return as_word(noting_resize(as_block(block), size, size == 0, call.caller(), [=, real = call.real()] {
    return as_block(inside_allocator([=] { return real(block, size, c, d, e, f); }));
  }));
}

/// No function that only frees has more than three arguments, and each is a register to save.
Word release(Word block, Word b, Word c, Word /*d*/, Word /*e*/, Word /*f*/, double entry) {
  const EntryCall call(entry, MEMLOG_CALLER());
  const auto real = reinterpret_cast<Word (*)(Word, Word, Word)>(std::bit_cast<const Entry*>(entry)->real);
  if (call.is_inner()) [[unlikely]]
    return real(block, b, c);
  block = as_word(note_free(as_block(block)));
  return inside_allocator([=] { return real(block, b, c); });
}

}  // namespace

void call_preserving(PreservedFrame& frame) {
  const unwind::Caller caller{frame.record, nullptr, arch::CallerSp(&frame + 1)};
  const EntryCall call(std::bit_cast<double>(frame.entry), caller);
  const KnownFunction& function = call.function();
  if (function.described.hook == HookKind::allocate_zeroed &&
      next_functions.loader_code.contains(caller.pc()))
    on_loaders_calloc(frame.arguments[1]);
  const bool has_result = function.shape.kind != Shape::Kind::frees;
  if (const Word result = call_and_count(call, frame.arguments); has_result) frame.result = result;
}

constinit patching::Control control{
    .version = patching::version,
    .first_function = known_functions,
    .function_count = std::size(known_functions),
    .function_stride_bytes = sizeof(KnownFunction),
    .hooks = {general, allocate<false>, allocate<true>, allocate_zeroed, resize, release, slow_path,
              memlog_preserving_hook},
    .real_pointers = &next_functions,
    .real_pointer_bytes = offsetof(Next, is_found),
    .annotations = &annotation_functions,
};

}  // namespace memlog

extern "C" {
MEMLOG_EXPORT [[gnu::alias("memlog_own_control")]] extern memlog::patching::Control memlog_control;
}
