#include "views/spans/tracker.h"

#include <algorithm>
#include <utility>

#include "text/glob.h"

namespace memlog {
namespace {

bool is_cut_short(const ProcessInfo& info) {
  return info.ended == Ending::unknown || info.ended == Ending::detached;
}

}  // namespace

SpanCost& SpanCost::operator+=(const SpanCost& more) {
  time += more.time;
  allocations += more.allocations;
  frees += more.frees;
  allocated_bytes += more.allocated_bytes;
  instructions += more.instructions;
  return *this;
}

SpanTracker::SpanTracker(const ViewContext& context, bool lists_children, CallSink sink)
    : context_(context),
      catalog_(context.catalog),
      lists_children_(lists_children),
      sink_(std::move(sink)),
      names_(context.catalog, context.symbolizer) {}

void SpanTracker::on_window_open(Duration now) {
  now_ = now;
  window_start_ = now;
}

void SpanTracker::on_changes(MemoryKind /*kind*/, BlockChanges changes) {
  if (!window_start_) return;
  for (auto change = changes.begin(); change != changes.end();) {
    const ThreadId thread = change->by;
    SpanCost& self = innermost_call(thread).self;
    SpanCost sum = self;
    for (; change != changes.end() && change->by == thread; ++change) {
      sum.allocations += change->allocations();
      sum.frees += change->count - change->allocations();
      sum.allocated_bytes += change->allocated_bytes();
    }
    self = sum;
  }
}

void SpanTracker::on_process_start(ProcessId process) { state_of(process); }

void SpanTracker::on_process_end(ProcessId process) {
  ProcessState& state = state_of(process);
  end_process(state, is_cut_short(catalog_.processes[process]), sink_);
  for (const auto& [thread, ignored] : state.threads) threads_[index_of(thread)] = nullptr;
  processes_.erase(process);
}

void SpanTracker::on_thread_end(ThreadId thread) {
  ProcessState& process = state_of(catalog_.threads[thread].process);
  end_thread(process, state_of(thread), false, sink_);
  threads_[index_of(thread)] = nullptr;
  process.threads.erase(thread);
}

void SpanTracker::on_span_begin(ThreadId thread, SiteId site, uint64_t instructions) {
  ThreadState& state = state_of(thread);
  count_instructions(state, instructions);
  const ProcessId process_id = catalog_.threads[thread].process;
  const std::optional<SpanName> name = names_.of_span(process_id, site);
  state.is_call.push_back(name.has_value());
  if (!name) return;

  if (state.calls.empty()) {
    ProcessState& process = state_of(process_id);
    if (process.threads_in_spans++ == 0)
      process.call.self.time += clipped(now_) - clipped(process.idle_since);
  }
  const SpanNode node = tree_.enter(innermost_call(thread).node, *name);
  state.calls.push_back({.node = node, .process = process_id, .thread = thread, .begin = now_});
}

void SpanTracker::on_span_end(ThreadId thread, uint64_t instructions) {
  ThreadState& state = state_of(thread);
  count_instructions(state, instructions);
  // Its beginning may have been lost with a damaged chunk, or lie before a fork.
  if (state.is_call.empty()) return;
  if (state.is_call.back()) end_call(state_of(state.calls.back().process), state, false, sink_);
  state.is_call.pop_back();
}

void SpanTracker::visit_open_calls(const Report& report, const CallSink& sink) const {
  // A call that the window cuts short may well end later.
  const bool unfinished = report.to >= report.duration;
  for (const auto& [id, process] : processes_) {
    ProcessState copy = process;
    end_process(copy, unfinished && is_cut_short(catalog_.processes[id]), sink);
  }
}

bool SpanTracker::matches_tags(SpanNode node) const {
  const std::vector<std::string>& globs = context_.query.tags;
  if (globs.empty() || tree_[node].depth == 0) return true;
  const std::string path = tree_.path(node);
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return text::glob_matches(glob, path) || text::glob_matches(glob, tree_.label(node)) ||
           text::glob_matches(glob, names_.text(tree_[node].name));
  });
}

/// Until the window opens, every time is now, so that no duration accrues.
Duration SpanTracker::clipped(Duration time) const { return std::max(time, window_start_.value_or(now_)); }

SpanTracker::ProcessState& SpanTracker::state_of(ProcessId process) {
  const auto [entry, is_new] = processes_.try_emplace(process);
  if (is_new) {
    entry->second.call = {
        .node = tree_.add_root(names_.of_process(process)), .process = process, .begin = now_};
    entry->second.idle_since = now_;
  }
  return entry->second;
}

SpanTracker::ThreadState& SpanTracker::state_of(ThreadId thread) {
  if (index_of(thread) >= threads_.size()) threads_.resize(catalog_.threads.size());
  ThreadState*& state = threads_[index_of(thread)];
  if (state == nullptr) state = &state_of(catalog_.threads[thread].process).threads[thread];
  return *state;
}

SpanCall& SpanTracker::innermost_call(ThreadId thread) {
  ThreadState& state = state_of(thread);
  return state.calls.empty() ? state_of(catalog_.threads[thread].process).call : state.calls.back();
}

void SpanTracker::count_instructions(ThreadState& thread, uint64_t reading) const {
  // A reading of 0 means that the thread has no counter.
  if (!window_start_ || reading == 0) return;
  if (thread.instructions && reading > *thread.instructions && !thread.calls.empty()) {
    thread.calls.back().self.instructions += reading - *thread.instructions;
  }
  thread.instructions = reading;
}

void SpanTracker::end_call(ProcessState& process, ThreadState& thread, bool unfinished,
                           const CallSink& sink) const {
  // Until here, `total` has summed the call's children.
  SpanCall& call = thread.calls.back();
  call.begin = clipped(call.begin);
  call.self.time = now_ - call.begin - call.total.time;
  call.total += call.self;
  call.unfinished = unfinished;

  const bool is_outermost = thread.calls.size() == 1;
  if (is_outermost && --process.threads_in_spans == 0) process.idle_since = now_;
  if (window_start_) {
    SpanCall& caller = is_outermost ? process.call : thread.calls[thread.calls.size() - 2];
    caller.total += call.total;
    if (lists_children_) {
      SpanCall::Child& child = caller.children[call.node];
      ++child.calls;
      child.time += call.total.time;
    }
    sink(call);
  }
  thread.calls.pop_back();
}

void SpanTracker::end_thread(ProcessState& process, ThreadState& thread, bool unfinished,
                             const CallSink& sink) const {
  while (!thread.calls.empty()) end_call(process, thread, unfinished, sink);
}

void SpanTracker::end_process(ProcessState& process, bool unfinished, const CallSink& sink) const {
  for (auto& [id, thread] : process.threads) end_thread(process, thread, unfinished, sink);
  SpanCall& call = process.call;
  call.begin = clipped(call.begin);
  call.self.time += now_ - clipped(process.idle_since);
  call.total += call.self;
  // Threads overlap, so the sum of their spans is not the process's time.
  call.total.time = now_ - call.begin;
  call.unfinished = unfinished;
  if (window_start_) sink(call);
}

}  // namespace memlog
