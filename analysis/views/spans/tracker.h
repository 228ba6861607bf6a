// Pairs the beginnings and ends of spans into calls, each with what it cost inside the window.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "views/spans/names.h"
#include "views/spans/tree.h"
#include "views/view.h"

namespace memlog {

struct SpanCost {
  Duration time{};
  double allocations = 0;  ///< Fractional in a sampled log, as are frees.
  double frees = 0;
  uint64_t allocated_bytes = 0;
  uint64_t instructions = 0;

  SpanCost& operator+=(const SpanCost& more);
};

/// One span from its beginning to its end, or the part of that inside the window.
struct SpanCall {
  struct Child {
    uint64_t calls = 0;
    Duration time{};
  };

  SpanNode node{};
  ProcessId process{};
  std::optional<ThreadId> thread{};  ///< None for the span that encloses a process.
  Duration begin{};
  bool unfinished = false;
  /// The self time of a process is the time during which none of its threads was in a span.
  SpanCost self{};
  SpanCost total{};
  std::map<SpanNode, Child> children{};  ///< Empty unless the tracker lists children.
};

/// A base for listeners that want calls: the spans view, and formats that write each call.
class SpanTracker : public virtual Listener {
 public:
  void on_window_open(Duration now) override;
  void on_time(Duration now) override { now_ = now; }
  void on_changes(MemoryKind kind, BlockChanges changes) override;
  void on_process_start(ProcessId process) override;
  void on_process_end(ProcessId process) override;
  void on_thread_end(ThreadId thread) override;
  void on_span_begin(ThreadId thread, SiteId site, uint64_t instructions) override;
  void on_span_end(ThreadId thread, uint64_t instructions) override;

 protected:
  using CallSink = std::function<void(const SpanCall&)>;

  /// `sink` hears each call that ends inside the window, as it ends: inner ones first.
  SpanTracker(const ViewContext& context, bool lists_children, CallSink sink);

  /// Gives `sink` the calls that are still open, as if they ended with the report's window. They stay open,
  /// since a followed log goes on.
  void visit_open_calls(const Report& report, const CallSink& sink) const;

  /// Whether the query's tag filter matches the node's path, its label or its scope's tag. A root always
  /// matches.
  [[nodiscard]] bool matches_tags(SpanNode node) const;

  [[nodiscard]] Duration now() const { return now_; }
  [[nodiscard]] bool in_window() const { return window_start_.has_value(); }
  [[nodiscard]] const ViewContext& context() const { return context_; }
  [[nodiscard]] const SpanTree& tree() const { return tree_; }

 private:
  struct ThreadState {
    std::vector<SpanCall> calls;
    std::vector<bool> is_call;             ///< For each open span: false if the globs leave it out.
    std::optional<uint64_t> instructions;  ///< The latest reading inside the window.
  };

  struct ProcessState {
    SpanCall call;
    std::map<ThreadId, ThreadState> threads;
    size_t threads_in_spans = 0;
    Duration idle_since{};  ///< When threads_in_spans last fell to 0.
  };

  [[nodiscard]] Duration clipped(Duration time) const;
  ProcessState& state_of(ProcessId process);
  ThreadState& state_of(ThreadId thread);
  SpanCall& innermost_call(ThreadId thread);
  void count_instructions(ThreadState& thread, uint64_t reading) const;

  void end_call(ProcessState& process, ThreadState& thread, bool unfinished, const CallSink& sink) const;
  void end_thread(ProcessState& process, ThreadState& thread, bool unfinished, const CallSink& sink) const;
  void end_process(ProcessState& process, bool unfinished, const CallSink& sink) const;

  ViewContext context_;
  const Catalog& catalog_;
  bool lists_children_;
  CallSink sink_;
  SpanNames names_;
  SpanTree tree_{names_};
  Duration now_{};
  std::optional<Duration> window_start_;
  std::map<ProcessId, ProcessState> processes_;
  std::vector<ThreadState*> threads_;  ///< By id, into processes_.
};

}  // namespace memlog
