#include "hooks/annotations.h"

#include <unistd.h>

#include <iterator>
#include <utility>

#include "hooks/clearing.h"
#include "hooks/next.h"
#include "recorder/spans.h"
#include "recorder/threads.h"
#include "snapshot/triggers.h"

namespace memlog {
namespace {

std::atomic<bool> has_dropped_a_name;

/// Names by the address of their text, which is usually a literal. Each release pairs with the acquire below.
std::atomic<const Name*> recent_names[512];

[[gnu::noinline]] const Name* look_up_name(const Name* parent, const char* text) {
  const Name* name =
      intern_name(parent, os::bounded(text, format::max_name_bytes), settings.span_globs.view());
  if (name != nullptr || has_dropped_a_name.exchange(true, std::memory_order_relaxed)) return name;
  if (const HeldStream stream; stream) {
    stream->notice(
        format::NoticeCode::tags_dropped,
        "its scopes nest deeper than 128, or its names take over 32 MiB; the rest have the enclosing tag");
  }
  return nullptr;
}

const Name* name_for(const Name* parent, const char* text) {
  const uintptr_t key = reinterpret_cast<uintptr_t>(text) ^ reinterpret_cast<uintptr_t>(parent) >> 3;
  std::atomic<const Name*>& recent = recent_names[key % std::size(recent_names)];
  const Name* name = recent.load(std::memory_order_acquire);
  if (name != nullptr && name->parent == parent && name->is_spelled(text)) [[likely]]
    return name;
  name = look_up_name(parent, text);
  if (name != nullptr && name->parent == parent) recent.store(name, std::memory_order_release);
  return name;
}

/// About the context that the thread has entered last.
struct Visit {
  uint32_t outer_span_count;
  /// Scopes up to this depth came with it. Their tokens count the spans of another time or thread.
  uint32_t carried_depth;
};
constinit thread_local Visit visit [[gnu::tls_model("initial-exec")]] = {};

memlog_token enter(const char* text) {
  const memlog_token token{this_thread.scope, this_thread.scope_depth++, this_thread.own.span_count};
  if (text == nullptr || *text == '\0') return token;
  const Name* name = name_for(this_thread.scope, text);
  if (name == nullptr) return token;
  if (name->is_span) begin_scope_span(*name);
  this_thread.scope = name;
  return token;
}

void leave(memlog_token token) {
  // An outer scope has already closed this one.
  if (token.depth_ >= this_thread.scope_depth) return;
  this_thread.scope = static_cast<const Name*>(token.scope_);
  this_thread.scope_depth = token.depth_;
  if (token.depth_ < visit.carried_depth) [[unlikely]] {
    visit.carried_depth = token.depth_;
    if (wants_spans()) end_spans_outside_path(this_thread.scope, visit.outer_span_count);
  } else if (this_thread.own.span_count > token.spans_) {
    end_spans_above(token.spans_);
  }
}

memlog_context current_context() { return {this_thread.scope, this_thread.scope_depth}; }

/// Returns the one that it replaces.
memlog_context set_context(memlog_context context) {
  return {std::exchange(this_thread.scope, static_cast<const Name*>(context.scope_)),
          std::exchange(this_thread.scope_depth, context.depth_)};
}

/// A span is one stretch on one thread, so those of the context begin anew.
memlog_visit enter_context(memlog_context context) {
  const Visit outer = std::exchange(visit, {this_thread.own.span_count, context.depth_});
  if (wants_spans()) begin_spans_of_path(static_cast<const Name*>(context.scope_), this_thread.scope);
  return {set_context(context), outer.outer_span_count, outer.carried_depth};
}

memlog_context leave_context(memlog_visit entered) {
  if (this_thread.own.span_count > visit.outer_span_count) end_spans_above(visit.outer_span_count);
  visit = {entered.spans_, entered.carried_depth_};
  return set_context(entered.outer_);
}

void pool_alloc(uintptr_t address, size_t size, const char* tag) {
  if (address == 0 || !is_recording()) return;
  const Name* name = tag != nullptr && *tag != '\0' ? name_for(nullptr, tag) : nullptr;
  const HeldStream stream;
  if (!stream) return;
  Definitions& definitions = stream->definitions();
  const uint32_t stack = definitions.stack_of(MEMLOG_CALLER());
  stream->set_scope(this_thread.scope);
  stream->write_in_order(format::PoolAllocation{address, size, stack, definitions.name_of(name)});
}

void pool_free(uintptr_t address) {
  const HeldStream stream(address != 0 && gate.frees.load(std::memory_order_relaxed) != Takes::none);
  if (stream) stream->write_in_order(format::PoolFree{address});
}

void mark(const char* text) {
  const HeldStream stream;
  if (!stream) return;
  stream->mark_exact_time();
  stream->write(format::Mark{os::bounded(text, format::max_name_bytes)});
}

void take_snapshot(const char* name) {
  snapshot::take_on_call(os::bounded(name, format::max_name_bytes));
  // Without the setting, this is the first that is known of snapshots being wanted.
  if (is_tracing()) clear_new_blocks();
}

}  // namespace

constexpr memlog_tracer_ annotation_functions = {
    sizeof(memlog_tracer_),
    enter,
    leave,
    pool_alloc,
    pool_free,
    mark,
    [](int paused) { set_paused(paused != 0); },
    [] {
      return memlog_counters{this_thread.allocations, this_thread.frees, this_thread.allocated_bytes};
    },
    current_context,
    enter_context,
    leave_context,
    take_snapshot,
};

}  // namespace memlog

/// How memlog.h finds the tracer.
extern "C" MEMLOG_EXPORT size_t confstr(int name, char* buffer, size_t size) noexcept {
  const memlog_tracer_* const answer = &memlog::annotation_functions;
  const bool is_for_tracer =
      name == MEMLOG_CONFSTR_NAME_ && size == sizeof(void*) && memlog::next().sees_heap;
  if (!is_for_tracer) return memlog::next().confstr(name, buffer, size);
  std::memcpy(buffer, &answer, size);
  return size;
}
