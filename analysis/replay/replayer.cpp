// The replayer's events of time, processes and profiling.
#include "replay/replayer.h"

#include <algorithm>
#include <utility>

#include "replay/birth.h"

namespace memlog {
namespace {

/// Over a century, which leaves room to add two times.
constexpr uint64_t latest_ns = INT64_MAX / 2;

MemoryKind kind_shown_by(View view) {
  if (view == View::mapped) return MemoryKind::mapped;
  return view == View::pools ? MemoryKind::pools : MemoryKind::heap;
}

Duration duration_of(uint64_t ns) { return Duration(std::min(ns, latest_ns)); }

bool has_rows(const Query& query, bool finds_survivors) {
  return !finds_survivors && query.view != View::spans && query.view != View::cpu;
}

Origins origins_for(View source, Selection& selection, bool finds_survivors) {
  const Query& query = selection.query();
  return {selection, source,
          kind_shown_by(source) == kind_shown_by(query.view) && has_rows(query, finds_survivors) &&
              query.by != GroupBy::size};
}

}  // namespace

Replayer::Replayer(Selection& selection, bool finds_survivors)
    : selection_(selection),
      viewed_(kind_shown_by(selection.query().view)),
      finds_survivors_(finds_survivors),
      rows_by_size_(has_rows(selection.query(), finds_survivors) && selection.query().by == GroupBy::size),
      kinds_{Kind{origins_for(View::heap, selection, finds_survivors)},
             Kind{origins_for(View::pools, selection, finds_survivors)},
             Kind{origins_for(View::mapped, selection, finds_survivors)}},
      tag_balances_(selection.query().by == GroupBy::size, finds_survivors),
      window_(selection.query()) {}

void Replayer::start_batch(ReplayListener& listener) {
  const Catalog& catalog = selection_.catalog();
  while (processes_.size() < catalog.processes.size()) {
    ProcessState& process = processes_.emplace_back();
    process.id = static_cast<ProcessId>(processes_.size() - 1);
    if (finds_survivors_) process.blocks[index_of(MemoryKind::heap)] = BlockTable(true);
  }
  while (threads_.size() < catalog.threads.size()) {
    const ProcessId process = catalog.threads[static_cast<ThreadId>(threads_.size())].process;
    threads_.push_back({&processes_[index_of(process)]});
  }
  advance_clock(now_, listener);
}

void Replayer::catch_up(Duration duration, ReplayListener& listener) {
  start_batch(listener);
  advance_clock(std::clamp(duration, now_, Duration(latest_ns)), listener);
}

void Replayer::update_derived_state() {
  is_routine_ = !window_.is_closed() && departing_ == nullptr;
  birth_ = window_.is_closed() ? birth::after_window : birth::encode(now_, window_.is_open());
}

void Replayer::handle(const Event& event, ReplayListener& listener) {
  if (departing_ != nullptr && (event.kind != EventKind::time || duration_of(event.value) > now_)) {
    depart(listener);
  }
  ReplayListener& hearer = window_.is_closed() ? deaf_ : listener;
  switch (event.kind) {
    case EventKind::time: return advance_clock(std::max(now_, duration_of(event.value)), listener);
    case EventKind::mark: return mark(event, hearer);
    case EventKind::rss:
    case EventKind::pause:
    case EventKind::resume:
    case EventKind::process_start:
    case EventKind::process_end: return handle_process(event, hearer);
    case EventKind::thread_end:
    case EventKind::span_begin:
    case EventKind::span_end:
    case EventKind::cpu_sample: return handle_profile(event, hearer);
    default:
      findings_.has_pools |= event.kind == EventKind::pool_allocate;
      if (!window_.is_closed() || finds_survivors_) handle_memory(event, hearer);
  }
}

void Replayer::advance_clock(Duration now, ReplayListener& listener) {
  const auto move_to = [&](Duration time) {
    if (time <= now_) return;
    now_ = time;
    if (!window_.is_closed()) listener.on_time(time);
  };
  while (const std::optional<Duration> end = window_.end_passed_by(now)) {
    move_to(*end);
    pass_window_end(listener);
  }
  move_to(now);
  update_derived_state();
}

void Replayer::pass_window_end(ReplayListener& listener) {
  window_.pass_end();
  if (window_.is_open()) {
    for (Kind& kind : kinds_) kind.peak_bytes = kind.held_bytes;
    listener.on_window_open(now_);
  }
  update_derived_state();
}

void Replayer::mark(const Event& event, ReplayListener& listener) {
  const Catalog& catalog = selection_.catalog();
  const NameId name = catalog.sites[event.site].tag;
  // Any process's mark can bound the window: one process often directs the work of the others.
  const bool is_end = window_.ends_at_mark(catalog.names[name], now_);
  const bool closes = is_end && window_.is_open();
  if (is_end && !closes) pass_window_end(listener);
  if (window_.is_open() && selection_.keeps_process(catalog.threads[event.thread].process)) {
    listener.on_mark(event.thread, name);
  }
  if (closes) pass_window_end(listener);
}

void Replayer::handle_process(const Event& event, ReplayListener& listener) {
  ProcessState& process = *threads_[index_of(event.thread)].process;
  ReplayListener& hearer = selection_.keeps_process(process.id) ? listener : deaf_;
  if (event.kind == EventKind::rss) {
    set_rss(process, event.value, listener);
  } else if (event.kind == EventKind::process_start) {
    process.life.start = now_;
    process.sample_bytes = selection_.catalog().processes[process.id].sample_bytes;
    hearer.on_process_start(process.id);
  } else if (event.kind == EventKind::process_end) {
    if (process.life.end) return;
    process.life.end = now_;
    hearer.on_process_end(process.id);
    departing_ = &process;
    update_derived_state();
  } else {
    if (event.kind == EventKind::pause) ++process.pauses;
    hearer.on_recording(process.id, event.kind == EventKind::resume);
  }
}

void Replayer::handle_profile(const Event& event, ReplayListener& listener) {
  findings_.has_spans |= event.kind == EventKind::span_begin;
  findings_.has_cpu_samples |= event.kind == EventKind::cpu_sample;
  if (!selection_.keeps_thread(event.thread)) return;
  if (event.kind == EventKind::span_begin) {
    listener.on_span_begin(event.thread, event.site, event.value);
  } else if (event.kind == EventKind::span_end) {
    listener.on_span_end(event.thread, event.value);
  } else if (event.kind == EventKind::thread_end) {
    listener.on_thread_end(event.thread);
  } else if (window_.is_open() && selection_.keeps_site(event.site, View::cpu)) {
    listener.on_cpu_sample(event.thread, event.site, duration_of(event.value));
  }
}

void Replayer::set_rss(ProcessState& process, uint64_t size_bytes, ReplayListener& listener) {
  if (!selection_.keeps_process(process.id)) return;
  rss_bytes_ -= process.rss_bytes;
  process.rss_bytes = std::min(size_bytes, INT64_MAX - rss_bytes_);
  rss_bytes_ += process.rss_bytes;
  listener.on_rss(process.id, process.rss_bytes, rss_bytes_);
}

void Replayer::depart(ReplayListener& listener) {
  ProcessState& process = *std::exchange(departing_, nullptr);
  if (!window_.is_closed()) {
    for (const MemoryKind kind : {MemoryKind::heap, MemoryKind::pools, MemoryKind::mapped}) {
      for_each_block(kind, process, [&](const Block& block, uint32_t /*birth*/) {
        if (kind == viewed_) return listener.on_abandon(block);
        kinds_[index_of(kind)].held_bytes -= block.bytes;
      });
    }
    if (process.rss_bytes != 0) set_rss(process, 0, listener);
  }
  if (!finds_survivors_) process.blocks[index_of(MemoryKind::heap)] = BlockTable();
  process.blocks[index_of(MemoryKind::pools)] = BlockTable();
  process.mappings = {};
  update_derived_state();
}

}  // namespace memlog
