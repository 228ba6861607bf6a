// The hooks on allocators' own functions, made from the rows of allocator_functions.inc.
#include <algorithm>
#include <cstring>

#include "hooks/allocator.h"
#include "hooks/call_shape.h"
#include "hooks/next.h"
#include "hooks/optional.h"
#include "recorder/blind_spots.h"
#include "recorder/heap.h"

namespace memlog {
namespace {

using Kind = Shape::Kind;

[[gnu::noinline]] Word call_with(AnyFunction* function, const Arguments& a) {
  const Word result = function(a[0], a[1], a[2], a[3], a[4], a[5]);
  unwind::keep_frame();
  return result;
}

Word own_return_address(Word, Word, Word, Word, Word, Word) {
  return arch::without_signature(reinterpret_cast<Word>(__builtin_return_address(0)));
}

/// Whether a real function has ended in a jump to another, which then returns to where the first would have.
bool is_tail_of_real_call(uintptr_t pc) {
  // Volatile, or the compiler might make a copy of call_with for it.
  AnyFunction* const volatile return_address = own_return_address;
  return pc == call_with(return_address, {});
}

/// One call of a real function.
class Call {
 public:
  Call(const OptionalHook& hook, const Shape& shape, const Arguments& arguments)
      : hook_(hook), shape_(shape), arguments_(arguments) {}

  /// Makes the call, counts what it did, and returns its result.
  Word count(unwind::Caller caller) {
    if (shape_.buffer != Shape::none && arguments_[shape_.buffer] != 0) {
      make();
      return result_;
    }
    const auto call = [this] { return make(); };
    switch (shape_.kind) {
      case Kind::allocates: noting_allocation(size_bytes(), caller, call); break;
      case Kind::copies_text: count_text(caller); break;
      case Kind::resizes:
        noting_resize(old_block(), size_bytes(), shape_.frees_on_failure || size_bytes() == 0, caller, call);
        break;
      case Kind::resizes_in_place: count_in_place(caller); break;
      case Kind::frees: count_free(caller); break;
      case Kind::unseen: record_blind_spot({"it called ", hook_.name, ", whose effect is not seen"}); make();
    }
    return result_;
  }

 private:
  /// Returns the new block, if there is one.
  void* make() {
    result_ = call_with(hook_.real, arguments_);
    if (!shape_.is_indirect) return reinterpret_cast<void*>(result_);
    return static_cast<int>(result_) == 0 ? pointed_to() : nullptr;
  }

  [[nodiscard]] void* pointed_to() const {
    return arguments_[0] != 0 ? *reinterpret_cast<void**>(arguments_[0]) : nullptr;
  }

  [[nodiscard]] void* old_block() const {
    return shape_.is_indirect ? pointed_to() : reinterpret_cast<void*>(arguments_[shape_.block]);
  }

  [[nodiscard]] size_t size_bytes() const {
    const size_t count = shape_.count != Shape::none ? arguments_[shape_.count] : 1;
    size_t total = 0;
    return __builtin_mul_overflow(arguments_[shape_.size], count, &total) ? SIZE_MAX : total;
  }

  void count_text(unwind::Caller caller) {
    InnerHooks::watch();
    auto* text = static_cast<char*>(make());
    if (text == nullptr || InnerHooks::allocated(text)) return;
    if (shape_.buffer != Shape::none) count_free_of_original();
    note_allocation(text, std::strlen(text) + 1, caller);
  }

  /// mimalloc 3's realpath copies what the C library's allocated, and frees that past every hook. The address
  /// returns to this thread's own free list, so the free is not logged too late.
  void count_free_of_original() const {
    const bool is_own_block = next_functions.allocator_code.contains(reinterpret_cast<uintptr_t>(hook_.real));
    if (is_own_block && this_thread.last_allocated != nullptr && this_thread.last_freed == nullptr)
      note_free(const_cast<void*>(this_thread.last_allocated));
  }

  /// As a resize to nothing, since the function may be built on the hooked free.
  void count_free(unwind::Caller caller) {
    noting_resize(old_block(), 0, true, caller, [this]() -> void* {
      make();
      return nullptr;
    });
  }

  /// xallocx gives between its size and that plus the next argument, and returns what it gave. Success counts
  /// as a realloc does.
  void count_in_place(unwind::Caller caller) {
    make();
    if (result_ < size_bytes()) return;
    const size_t extra_bytes = std::min(result_ - size_bytes(), arguments_[shape_.size + 1]);
    note_allocation(note_free(old_block()), size_bytes() + extra_bytes, caller);
  }

  const OptionalHook& hook_;
  const Shape& shape_;
  const Arguments& arguments_;
  Word result_ = 0;
};

[[gnu::noinline]] Word count_call(size_t row, Shape shape, const Arguments& arguments,
                                  unwind::Caller caller) {
  const OptionalHook& hook = allocator_hooks()[row];
  if (is_inner_call(caller.pc()) || is_tail_of_real_call(caller.pc())) return call_with(hook.real, arguments);
  return Call(hook, shape, arguments).count(caller);
}

enum Row : uint8_t {
#define MEMLOG_FUNCTION(name, shape) row_of_##name,
#include "hooks/allocator_functions.inc"
#undef MEMLOG_FUNCTION
};

namespace hook_on {
#define MEMLOG_FUNCTION(name, shape)                                              \
  Word name(Word a, Word b, Word c, Word d, Word e, Word f) {                     \
    return count_call(row_of_##name, shape, {a, b, c, d, e, f}, MEMLOG_CALLER()); \
  }
#include "hooks/allocator_functions.inc"
#undef MEMLOG_FUNCTION
}  // namespace hook_on

constinit OptionalHook hooks[] = {
#define MEMLOG_FUNCTION(name, shape) {#name, hook_on::name},
#include "hooks/allocator_functions.inc"
#undef MEMLOG_FUNCTION
};

}  // namespace

std::span<OptionalHook> allocator_hooks() { return hooks; }

Word count_outermost_call(const OptionalHook& function, const Shape& shape, const Arguments& arguments,
                          unwind::Caller caller) {
  return Call(function, shape, arguments).count(caller);
}

}  // namespace memlog
