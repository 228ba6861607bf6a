#include "keep/digest.h"

#include <algorithm>
#include <utility>

#include "model/heap_snapshot.h"
#include "views/parts/birth.h"

namespace memlog::keep {
namespace {

/// As many as a report has by default, so that its timeline is the same as without folding.
constexpr int64_t most_steps = 1000;
/// However many sites change in each.
constexpr int64_t fewest_steps = 32;
constexpr size_t entries_of_note = 8;
constexpr size_t most_notes = 20'000;

}  // namespace

Digest::Digest(const Catalog& catalog, Attributor& attributor, const Settings& settings)
    : catalog_(catalog),
      most_entries_(settings.most_entries),
      heap_(catalog),
      step_(settings.step),
      books_{Book(MemoryKind::heap, attributor), Book(MemoryKind::pools, attributor),
             Book(MemoryKind::mapped, attributor)},
      rss_(catalog, settings.log_interval) {
  rss_.open_window({});
}

std::array<Course*, memory_kinds.size() + 1> Digest::courses() {
  return {&books_[0].course(), &books_[1].course(), &books_[2].course(), &rss_course_};
}

void Digest::on_time(Duration now) {
  if (now / step_ != now_ / step_) {
    for (Course* course : courses()) course->end_step(now_);
    coarsen(now, [] { return size_t{0}; });
  }
  now_ = now;
  heap_.set_birth(birth::encode(now, false));
}

void Digest::coarsen(Duration time, const std::function<size_t()>& other_entries) {
  while (true) {
    const int64_t steps = (time - Duration(1)) / step_ + 1;
    size_t entries = other_entries();
    for (const Course* course : courses()) entries += course->entry_count();
    if (steps <= most_steps && (entries <= most_entries_ || steps <= 2 * fewest_steps)) return;
    step_ *= 2;
    for (Course* course : courses()) course->thin(step_);
  }
}

Digest::Life& Digest::life_of(ProcessId process) {
  if (index_of(process) >= lives_.size()) lives_.resize(index_of(process) + 1);
  return lives_[index_of(process)];
}

void Digest::on_rss(ProcessId process, uint64_t size_bytes) {
  while (rss_course_.cell_count() <= index_of(process)) rss_course_.add_cell();
  const auto cell = static_cast<CellId>(process);
  rss_course_.change(cell, {size_bytes - rss_course_.level(cell).bytes});
  rss_course_.note_state(now_);
  rss_.set_size(process, size_bytes, now_);
}

void Digest::on_rss_watch(ProcessId process, bool on) {
  life_of(process).is_watched = on;
  rss_.set_watched(process, on, now_);
}

void Digest::on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& /*heap*/) {
  ++life_of(snapshot->process).snapshot_count;
}

bool Digest::has_room_for_note() {
  const bool has_room = notes_.size() < std::min(most_entries_ / entries_of_note, most_notes);
  if (!has_room) ++omitted_notes_;
  return has_room;
}

void Digest::on_mark(ThreadId thread, NameId name) {
  if (has_room_for_note()) notes_.push_back({now_, EventKind::mark, catalog_.threads[thread].process, name});
}

void Digest::on_recording(ProcessId process, bool on) {
  Life& life = life_of(process);
  if (std::exchange(life.is_paused, !on) == !on) return;
  // A report must know of a process's pause even if marks have taken all the room.
  const auto is_own_pause = [&](const Note& note) {
    return note.kind == EventKind::pause && note.process == process;
  };
  if (!on) life.is_pause_listed = std::ranges::none_of(notes_, is_own_pause) || has_room_for_note();
  if (life.is_pause_listed) notes_.push_back({now_, on ? EventKind::resume : EventKind::pause, process});
}

void Digest::on_span_begin(ThreadId thread, SiteId site, uint64_t instructions) {
  OpenSpans& spans = open_spans_[thread];
  spans.sites.push_back(site);
  spans.instructions = instructions;
}

void Digest::on_span_end(ThreadId thread, uint64_t instructions) {
  OpenSpans& spans = open_spans_[thread];
  if (!spans.sites.empty()) spans.sites.pop_back();
  spans.instructions = instructions;
}

void Digest::on_past(const PastFact& fact) {
  if (const auto* born = fact.as<past::Born>()) heap_.set_birth(birth::encode(born->time, false));
  if (const auto* snapshots = fact.as<past::Snapshots>())
    life_of(fact.block.process).snapshot_count += snapshots->count;
  rss_.take_past(fact, true);
  book(fact.kind).take(fact, now_);
}

Roster Digest::close(const Handover& reader) {
  for (Course* course : courses()) course->end_step(now_);
  lives_.resize(catalog_.processes.size());
  std::vector<Roster::Weight> weights(lives_.size());
  for (size_t index = 0; index < weights.size(); ++index) {
    const auto process = static_cast<ProcessId>(index);
    has_left_.push_back(heap_.history(process).end && !heap_.is_departing(process));
    weights[index].has_left = has_left_.back();
  }
  for (const Book& any : books_) any.weigh(weights);

  Roster roster(catalog_, heap_, reader, weights, most_entries_);
  coarsen(now_, [&] {
    size_t entries = 0;
    for (Book& any : books_) entries += any.merge_remnants(roster, step_);
    return entries;
  });
  return roster;
}

}  // namespace memlog::keep
