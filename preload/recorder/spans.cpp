#include "recorder/spans.h"

#include <algorithm>
#include <utility>

#include "os/memory.h"
#include "os/system_call.h"

namespace memlog {

/// For a scope, `call_site` is its Name and the rest is zero.
struct OpenSpan {
  const void* function;
  const void* call_site;
  uintptr_t frame_end;
  uintptr_t entry_pc;
};

namespace {

/// Deeper spans are not logged, and count as their parent's own time.
constexpr uint32_t max_open_spans = 1 << 20;
constexpr uint32_t first_span_capacity = 128;

bool counts_instructions;
uint64_t span_cost_ns;

uint64_t read_instructions() {
  EventCounter& counter = this_thread.own.instructions;
  if (!counter.was_tried()) counter.open_for_instructions();
  return counter.read();
}

[[gnu::always_inline]] inline uint64_t instruction_count() {
  return counts_instructions ? read_instructions() : 0;
}

/// The right to change the thread's open spans. A signal handler that interrupts such a change goes without
/// spans. One that leaves by longjmp is noticed when a hook runs further up the stack.
class SpanEditor {
 public:
  [[gnu::always_inline]] SpanEditor() : is_nested_(this_thread.span_hook_frame > this), stream_(enter()) {}
  ~SpanEditor() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!is_nested_) this_thread.span_hook_frame = nullptr;
  }
  SpanEditor(const SpanEditor&) = delete;
  SpanEditor& operator=(const SpanEditor&) = delete;

  explicit operator bool() const { return static_cast<bool>(stream_); }
  [[nodiscard]] Definitions& definitions() const { return stream_->definitions(); }
  [[nodiscard]] static std::span<const OpenSpan> open() {
    return {this_thread.spans, this_thread.own.span_count};
  }

  template <class Record>
  void begin(uint64_t id, const OpenSpan& span) const {
    const uint32_t count = this_thread.own.span_count;
    if (count == this_thread.span_capacity && !grow()) [[unlikely]]
      return;
    this_thread.spans[count] = span;
    this_thread.own.span_count = count + 1;
    stream_->write_now<Record>(id, instruction_count());
  }

  [[gnu::always_inline]] void end_above(size_t count) const {
    for (; this_thread.own.span_count > count; --this_thread.own.span_count) {
      stream_->write_now<format::SpanEnd>(instruction_count());
    }
  }

  /// Ends the function spans, and the scopes inside them, whose frames `is_gone` says were left by longjmp.
  template <class IsGone>
  void end_abandoned(IsGone is_gone) const {
    size_t kept = open().size();
    for (size_t i = kept; i-- > 0;) {
      if (open()[i].function == nullptr) continue;
      if (!is_gone(open()[i])) break;
      kept = i;
    }
    end_above(kept);
  }

 private:
  bool enter() {
    if (!is_nested_) this_thread.span_hook_frame = this;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return !is_nested_ && !this_thread.own.has_ended;
  }

  [[gnu::noinline]] static bool grow() {
    const uint32_t old_capacity = this_thread.span_capacity;
    if (old_capacity == max_open_spans) return false;
    const os::SignalsBlocked blocked;
    const uint32_t capacity = std::max(2 * old_capacity, first_span_capacity);
    auto* spans = static_cast<OpenSpan*>(os::map_private(capacity * sizeof(OpenSpan)));
    if (spans == nullptr) {
      log::file.lose(format::loss_no_memory);
      return false;
    }
    std::ranges::copy(open(), spans);
    os::unmap_private(std::exchange(this_thread.spans, spans), old_capacity * sizeof(OpenSpan));
    this_thread.span_capacity = capacity;
    return true;
  }

  bool is_nested_;
  HeldStream stream_;
};

/// The first `depth` parts of a path, or all of a shorter one.
const Name* part_of(const Name* path, uint32_t depth) {
  while (path != nullptr && path->depth > depth) path = path->parent;
  return path;
}

/// The clock, the counter and the encoding, twice: the best of a few tries.
uint64_t measure_span_cost_ns() {
  constexpr uint64_t spans_per_try = 16;
  uint64_t best_ns = UINT64_MAX;
  for (int tries = 0; tries < 8; ++tries) {
    const uint64_t start_ns = os::now_ns();
    for (uint64_t i = 0; i < 2 * spans_per_try; ++i) {
      uint8_t bytes[format::small_record_room_bytes<format::ScopeBegin>];
      const format::ScopeBegin record{os::now_ns() - start_ns, 1, instruction_count()};
      const uint8_t* end = format::put_small_body(bytes, record);
      asm volatile("" : : "r"(end) : "memory");
    }
    best_ns = std::min(best_ns, os::now_ns() - start_ns);
  }
  return best_ns / spans_per_try;
}

}  // namespace

void record_profiling_settings(Stream& stream) {
  if (wants_spans() && settings.counts_instructions) {
    const long result = this_thread.own.instructions.open_for_instructions();
    counts_instructions = result == 0;
    os::Text<159> text;
    text << "spans have no instruction counts: the kernel gives no such counter (perf_event_open: "
         << os::error_text(result) << ")";
    if (!counts_instructions) stream.notice(format::NoticeCode::feature_missing, text.view());
  }
  if (wants_spans() && span_cost_ns == 0) span_cost_ns = measure_span_cost_ns();
  stream.write(format::Profiling{settings.span_globs.view(), span_cost_ns, counts_instructions ? 1U : 0U,
                                 settings.cpu_hz});
}

void begin_scope_span(const Name& name) {
  if (!is_recording()) return;
  const SpanEditor editor;
  if (editor) editor.begin<format::ScopeBegin>(editor.definitions().name_of(&name), {nullptr, &name, 0, 0});
}

void end_spans_above(uint32_t count) {
  if (const SpanEditor editor; editor) editor.end_above(count);
}

void begin_spans_of_path(const Name* scope, const Name* open) {
  for (uint32_t depth = 1; scope != nullptr && depth <= scope->depth; ++depth) {
    const Name* part = part_of(scope, depth);
    if (part->is_span && part != part_of(open, depth)) begin_scope_span(*part);
  }
}

void end_spans_outside_path(const Name* scope, uint32_t count) {
  const SpanEditor editor;
  const std::span<const OpenSpan> open = SpanEditor::open();
  for (size_t i = count; editor && i < open.size(); ++i) {
    const auto* name = static_cast<const Name*>(open[i].call_site);
    if (open[i].function == nullptr && name != part_of(scope, name->depth)) return editor.end_above(i);
  }
}

void begin_function_span(const void* function, const void* call_site, unwind::Caller caller) {
  if (!is_recording()) return;
  const SpanEditor editor;
  if (!editor) return;
  const OpenSpan span{function, call_site, editor.definitions().walker().frame_end(caller), caller.pc()};
  // An inlined function shares the frame and the call site of the function that holds it.
  editor.end_abandoned([&](const OpenSpan& open) {
    if (open.frame_end == 0 || span.frame_end == 0) return false;
    if (open.frame_end != span.frame_end) return open.frame_end < span.frame_end;
    return open.call_site != call_site || open.entry_pc == span.entry_pc;
  });
  const uintptr_t frame = reinterpret_cast<uintptr_t>(function) + 1;
  editor.begin<format::FunctionBegin>(editor.definitions().stack_of(unwind::Frames(&frame, 1)), span);
}

void end_function_span(const void* function, const void* call_site, unwind::Caller caller) {
  if (this_thread.own.span_count == 0) return;
  const SpanEditor editor;
  if (!editor) return;
  // The exit hook may be a tail call, made when the function's frame is already gone.
  const bool is_tail_call = caller.pc() == reinterpret_cast<uintptr_t>(call_site);
  const uintptr_t frame_end = is_tail_call ? caller.sp() : editor.definitions().walker().frame_end(caller);
  const std::span<const OpenSpan> open = SpanEditor::open();
  for (size_t i = open.size(); i-- > 0;) {
    const bool is_same_frame = open[i].frame_end == frame_end || open[i].frame_end == 0 || frame_end == 0;
    if (open[i].function == function && is_same_frame) return editor.end_above(i);
    // Past its own frame: it began during a pause, or before a fork.
    if (!is_same_frame && open[i].frame_end > frame_end) return;
  }
}

void release_spans() {
  this_thread.own.span_count = 0;
  const uint32_t capacity = std::exchange(this_thread.span_capacity, 0);
  os::unmap_private(std::exchange(this_thread.spans, nullptr), capacity * sizeof(OpenSpan));
  this_thread.own.instructions.close();
}

}  // namespace memlog
