#include "query/pass.h"

#include <algorithm>
#include <iterator>

#include "model/heap_snapshot.h"
#include "query/folded_past.h"
#include "views/parts/birth.h"
#include "views/parts/snapshots.h"

namespace memlog {
namespace {

constexpr auto any = [](const auto& /*candidate*/) { return true; };
constexpr auto hears_profile = [](const Pass::Hearing& hearing) { return hearing.profile; };

auto hears(MemoryKind kind) {
  return [kind](const Pass::Hearing& hearing) { return hearing.blocks == kind; };
}

}  // namespace

template <class Inside>
void Pass::pass_moment(const std::string& name, Inside inside) {
  if (since_ && since_->ends_at_mark(name, now_)) pass_since(now_);
  const bool is_end = window_.ends_at_mark(name, now_);
  const bool closes = is_end && window_.is_open();
  if (is_end && !closes) pass_window_end();
  inside();
  if (closes) pass_window_end();
}

Pass::Pass(const Catalog& catalog, const Query& query, const std::optional<PastOutline>& past, Needs needs)
    : catalog_(catalog),
      past_(past),
      keeps_survivors_(needs.survivors),
      window_(query.from, query.to),
      heap_(catalog, {.keeps_ended_heaps = needs.survivors,
                      .matches_sizes = query.by == GroupBy::size,
                      .watches_churn = needs.churn}) {
  if (query.since) since_.emplace(query.since, std::nullopt);
}

void Pass::add(Listener& listener, Filter& filter, Hearing hearing) {
  const auto found = std::ranges::find(audiences_, &filter, &Audience::filter);
  Audience& audience = found != audiences_.end() ? *found : audiences_.emplace_back(Audience{&filter});
  audience.seats.push_back({&listener, hearing});
  audience.has_survivors |= hearing.survivors;
  has_filters_ |= !filter.keeps_everything();
}

void Pass::remove(const Listener& listener) {
  for (Audience& audience : audiences_)
    std::erase_if(audience.seats, [&](const Seat& seat) { return seat.listener == &listener; });
}

void Pass::feed(std::span<const Event> events) {
  on_time(now_);
  if (events_to_peak_ && *events_to_peak_ <= events.size()) {
    heap_.feed(events.first(*events_to_peak_), *this);
    events = events.subspan(*events_to_peak_);
    events_to_peak_.reset();
    pass_moment(peak_moment, [] {});
  }
  if (events_to_peak_) *events_to_peak_ -= events.size();
  heap_.feed(events, *this);
}

std::optional<std::string> Pass::complaint(Duration duration) const {
  const std::optional<std::string> of_since = since_ ? since_->complaint(duration) : std::nullopt;
  return of_since ? "--since: " + *of_since : window_.complaint(duration);
}

void Pass::catch_up(Duration duration) {
  on_time(duration);
  for (Audience& audience : audiences_) tell(audience, any, [](Listener& /*listener*/) {});
}

const std::vector<Pass::Audience*>& Pass::audiences_of(ProcessId process) {
  if (index_of(process) >= audiences_by_process_.size()) audiences_by_process_.resize(index_of(process) + 1);
  auto& audiences = audiences_by_process_[index_of(process)];
  if (audiences) return *audiences;
  audiences.emplace();
  for (Audience& audience : audiences_) {
    if (audience.filter->keeps_process(process)) audiences->push_back(&audience);
  }
  return *audiences;
}

template <class Hears, class Message>
void Pass::tell(Audience& audience, Hears hears, Message message) {
  if (window_.is_closed()) return;
  // A view may look at its totals as time moves on, and they must not be ahead of it.
  for (Seat& seat : audience.seats) {
    if (seat.told_time != now_ && hears(seat.hearing)) seat.listener->on_time(seat.told_time = now_);
  }
  for (Seat& seat : audience.seats) {
    if (hears(seat.hearing)) message(*seat.listener);
  }
}

template <class Keeps, class Hears, class Message>
void Pass::tell_of(ProcessId process, Keeps keeps, Hears hears, Message message) {
  if (window_.is_closed()) return;
  for (Audience* audience : audiences_of(process)) {
    if (keeps(*audience->filter)) tell(*audience, hears, message);
  }
}

template <class Hears, class Message>
void Pass::tell_of(ThreadId thread, Hears hears, Message message) {
  const auto keeps = [&](Filter& filter) { return filter.keeps_thread(thread); };
  tell_of(catalog_.threads[thread].process, keeps, hears, message);
}

void Pass::on_time(Duration now) {
  if (holds_back_profiles_ && now > past_->until) {
    holds_back_profiles_ = false;
    for (Audience& audience : audiences_)
      tell(audience, hears_profile, [&](Listener& listener) { listener.on_window_open(now_); });
  }
  if (const auto time = since_ ? since_->end_passed_by(std::max(now_, now)) : std::nullopt) pass_since(*time);
  while (const std::optional<Duration> end = window_.end_passed_by(std::max(now_, now))) {
    now_ = std::max(now_, *end);
    pass_window_end();
  }
  now_ = std::max(now_, now);
  update_birth();
}

void Pass::pass_window_end() {
  const bool opens = window_.is_ahead();
  if (past_ && now_ <= past_->until) {
    if (!opens || now_ > Duration{}) refuse_window(*past_, now_, opens);
    holds_back_profiles_ = true;
  }
  const auto is_due = [&](const Hearing& hearing) { return !hearing.profile || !holds_back_profiles_; };
  for (Audience& audience : audiences_) {
    tell(audience, is_due, [&](Listener& listener) {
      if (opens) listener.on_window_open(now_);
    });
  }
  window_.pass_end();
  update_birth();
  if (!needs_blocks()) heap_.ignore_blocks();
}

void Pass::pass_since(Duration time) {
  if (past_ && time > Duration{} && time <= past_->until) refuse_window(*past_, time, true);
  since_->pass_end();
  update_birth();
}

void Pass::update_birth() { heap_.set_birth(birth_at(now_)); }

/// Births take room in the live heap, so they tell no more than is needed.
uint32_t Pass::birth_at(Duration time) const {
  if (since_ ? since_->is_ahead() : !keeps_survivors_) return birth::before_since;
  if (!keeps_survivors_) return birth::encode({}, false);
  return window_.is_closed() ? birth::after_window : birth::encode(time, window_.is_open());
}

/// Any process's mark can bound the window: one process often directs the work of the others.
void Pass::on_mark(ThreadId thread, NameId name) {
  pass_moment(catalog_.names[name], [&] {
    if (!window_.is_open()) return;
    tell_of(catalog_.threads[thread].process, any, any,
            [&](Listener& listener) { listener.on_mark(thread, name); });
  });
}

void Pass::on_churn(std::span<const ChurnEvent> events) {
  const auto hears_churn = [](const Hearing& hearing) { return hearing.churn; };
  std::vector<ChurnEvent> kept;
  for (Audience& audience : audiences_) {
    if (!window_.is_open() || std::ranges::none_of(audience.seats, hears_churn, &Seat::hearing)) continue;
    kept.clear();
    std::ranges::copy_if(events, std::back_inserter(kept),
                         [&](const Block& block) { return audience.filter->keeps(MemoryKind::heap, block); });
    tell(audience, hears_churn, [&](Listener& listener) { listener.on_churn(kept); });
  }
}

void Pass::on_changes(MemoryKind kind, BlockChanges changes) {
  const auto tell_part = [&](Audience& audience, BlockChanges part) {
    tell(audience, hears(kind), [&](Listener& listener) { listener.on_changes(kind, part); });
  };
  for (auto change = changes.begin(); has_filters_ && change != changes.end();) {
    const auto end = std::find_if(change, changes.end(),
                                  [&](const BlockChange& next) { return next.process != change->process; });
    for (Audience* audience : audiences_of(change->process)) {
      Filter& filter = *audience->filter;
      if (filter.keeps_everything() || (window_.is_closed() && !audience->has_survivors)) continue;
      if (filter.keeps_whole_processes() && end - change == std::ssize(changes)) {
        tell_part(*audience, changes);
      } else {
        std::copy_if(change, end, std::back_inserter(audience->kept),
                     [&](const BlockChange& next) { return filter.keeps(kind, next); });
      }
    }
    change = end;
  }
  for (Audience& audience : audiences_) {
    if (audience.filter->keeps_everything()) tell_part(audience, changes);
    if (audience.kept.empty()) continue;
    tell_part(audience, audience.kept);
    audience.kept.clear();
  }
}

void Pass::on_abandon(MemoryKind kind, const Block& block) {
  const auto keeps = [&](Filter& filter) { return filter.keeps(kind, block); };
  tell_of(block.process, keeps, hears(kind), [&](Listener& listener) { listener.on_abandon(kind, block); });
}

void Pass::on_stray_free(MemoryKind kind, ThreadId thread, StrayFree cause) {
  if (!window_.is_open() || cause == StrayFree::expected) return;
  tell_of(thread, hears(kind), [&](Listener& listener) { listener.on_stray_free(kind, thread, cause); });
}

void Pass::on_unmatched_block(const BlockChange& claim, StrayFree cause) {
  const auto keeps = [&](Filter& filter) { return filter.keeps(MemoryKind::heap, claim); };
  tell_of(claim.process, keeps, hears(MemoryKind::heap),
          [&](Listener& listener) { listener.on_unmatched_block(claim, cause); });
}

void Pass::on_rss(ProcessId process, uint64_t size_bytes) {
  tell_of(process, any, any, [&](Listener& listener) { listener.on_rss(process, size_bytes); });
}

void Pass::on_rss_peak(ProcessId process, uint64_t size_bytes, Duration within) {
  tell_of(process, any, any, [&](Listener& listener) { listener.on_rss_peak(process, size_bytes, within); });
}

void Pass::on_rss_watch(ProcessId process, bool on) {
  tell_of(process, any, any, [&](Listener& listener) { listener.on_rss_watch(process, on); });
}

void Pass::on_pss(ProcessId process, uint64_t round, uint64_t size_bytes) {
  tell_of(process, any, any, [&](Listener& listener) { listener.on_pss(process, round, size_bytes); });
}

/// A snapshot bounds a window as a mark does, and then lies inside it.
void Pass::on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) {
  pass_moment(name_of(*snapshot), [&] {
    if (needs_blocks()) tell_snapshot(snapshot, heap);
  });
}

void Pass::tell_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) {
  using enum SnapshotChoice::Phase;
  if (snapshots_ != nullptr)
    snapshots_->enter(*snapshot, heap,
                      window_.is_ahead()  ? before_window
                      : window_.is_open() ? in_window
                                          : after_window);
  tell_of(snapshot->process, any, any, [&](Listener& listener) { listener.on_snapshot(snapshot, heap); });
  for (const Audience* audience : audiences_of(snapshot->process)) {
    for (const Seat& seat : audience->seats) {
      if (window_.is_closed() && seat.hearing.survivors) seat.listener->on_snapshot(snapshot, heap);
    }
  }
  if (snapshots_ != nullptr) snapshots_->leave();
}

void Pass::on_recording(ProcessId process, bool on) {
  tell_of(process, any, any, [&](Listener& listener) { listener.on_recording(process, on); });
}

void Pass::on_process_start(ProcessId process) {
  if (audiences_of(process).empty()) heap_.ignore_blocks_of(process);
  tell_of(process, any, any, [&](Listener& listener) { listener.on_process_start(process); });
}

void Pass::on_process_end(ProcessId process) {
  tell_of(process, any, any, [&](Listener& listener) { listener.on_process_end(process); });
}

void Pass::on_thread_end(ThreadId thread) {
  tell_of(thread, hears_profile, [&](Listener& listener) { listener.on_thread_end(thread); });
}

void Pass::on_span_begin(ThreadId thread, SiteId site, uint64_t instructions) {
  tell_of(thread, hears_profile,
          [&](Listener& listener) { listener.on_span_begin(thread, site, instructions); });
}

void Pass::on_span_end(ThreadId thread, uint64_t instructions) {
  tell_of(thread, hears_profile, [&](Listener& listener) { listener.on_span_end(thread, instructions); });
}

void Pass::on_cpu_sample(ThreadId thread, SiteId site, Duration cpu_time) {
  if (!window_.is_open()) return;
  const auto keeps = [&](Filter& filter) { return filter.keeps_sample(thread, site); };
  tell_of(catalog_.threads[thread].process, keeps, hears_profile,
          [&](Listener& listener) { listener.on_cpu_sample(thread, site, cpu_time); });
}

void Pass::on_past(const PastFact& fact) {
  const auto message = [&](Listener& listener) { listener.on_past(fact); };
  const auto keeps = [&](Filter& filter) { return filter.keeps(fact.kind, fact.block); };
  const ProcessId process = fact.block.process;
  if (const auto* born = fact.as<past::Born>()) {
    heap_.set_birth(birth_at(born->time));
  } else if (fact.has_site()) {
    // Only what was never freed outlasts the past.
    if (window_.is_open() || fact.as<past::Remnant>() != nullptr)
      tell_of(process, keeps, hears(fact.kind), message);
  } else if (fact.as<past::Strays>() != nullptr) {
    if (window_.is_open()) tell_of(process, any, hears(fact.kind), message);
  } else if (const auto* folded = fact.as<past::Snapshots>(); folded != nullptr && snapshots_ != nullptr) {
    snapshots_->add_folded(process, folded->count);
  } else if (fact.as<past::RssOfProcess>() != nullptr) {
    tell_of(process, any, any, message);
  } else if (fact.as<past::Witness>() != nullptr) {
    for (Audience& audience : audiences_) tell(audience, hears(fact.kind), message);
  } else if (fact.as<past::RssUnknown>() != nullptr || fact.as<past::RssOfRun>() != nullptr) {
    for (Audience& audience : audiences_) tell(audience, any, message);
  }
}

}  // namespace memlog
