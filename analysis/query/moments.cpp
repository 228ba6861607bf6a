#include "query/moments.h"

#include <algorithm>
#include <set>

#include "query/folded_past.h"
#include "query/window.h"
#include "read/limits.h"
#include "replay/live_heap.h"
#include "text/quantities.h"
#include "views/parts/filter.h"
#include "views/parts/past_ceilings.h"
#include "views/parts/snapshot_choice.h"
#include "views/table.h"

namespace memlog {
namespace {

constexpr uint64_t parts_of_whole = 100'000'000;

/// What a share or a time before the end comes to. Nothing for any other name.
std::optional<Duration> time_named(std::string_view name, Duration duration) {
  if (name.starts_with('-')) {
    const std::optional<uint64_t> ns = text::parse_time_ns(name.substr(1));
    return ns ? std::optional(duration - Duration(std::min<uint64_t>(*ns, duration.count()))) : std::nullopt;
  }
  const std::optional<uint64_t> parts =
      name.ends_with('%') ? text::parse_quantity(name, {{"%", parts_of_whole / 100}}) : std::nullopt;
  if (!parts || *parts > parts_of_whole) return std::nullopt;
  return Duration(static_cast<int64_t>(static_cast<long double>(duration.count()) * *parts / parts_of_whole));
}

/// Learns the names of the marks and, given a filter, the event at which what it keeps peaks.
class Scout final : private Listener {
 public:
  Scout(const Catalog& catalog, MemoryKind kind, Filter* filter)
      : catalog_(catalog), kind_(kind), filter_(filter), heap_(catalog) {
    if (filter == nullptr) heap_.ignore_blocks();
  }

  /// Allocations of blocks and their changes pair up within a run of such events. Any other event goes alone.
  void feed(std::span<const Event> events) {
    while (!events.empty()) {
      const auto run = static_cast<size_t>(std::ranges::find_if_not(events, has_block) - events.begin());
      const std::span<const Event> part = events.first(std::max<size_t>(run, 1));
      allocations_ = allocations_to_peak_ = 0;
      has_risen_ = false;
      heap_.feed(part, *this);
      if (has_risen_) events_to_peak_ = events_ + (run == 0 ? 1 : events_up_to_peak(part));
      events_ += part.size();
      events = events.subspan(part.size());
    }
  }

  [[nodiscard]] bool has_mark(const std::string& name) const { return marks_.contains(name); }
  [[nodiscard]] uint64_t events_to_peak() const { return events_to_peak_; }
  /// Throws Error if the peak lies in a folded past, or may.
  void require_detail_at_peak(const PastOutline& past) const {
    const bool is_unsure = ceilings_.may_exceed(0, peak_bytes_);
    if (is_unsure || peak_time_ <= past.until) refuse_peak(past, !is_unsure);
  }

 private:
  static bool has_block(const Event& event) {
    using enum EventKind;
    return event.kind <= free_by_tag || event.kind == pool_allocate || event.kind == pool_free;
  }

  [[nodiscard]] size_t events_up_to_peak(std::span<const Event> part) const {
    size_t count = 0;
    for (uint64_t left = allocations_to_peak_; left != 0 && count < part.size();) {
      const EventKind kind = part[count++].kind;
      const bool allocates = kind_ == MemoryKind::pools
                                 ? kind == EventKind::pool_allocate
                                 : kind == EventKind::allocate || kind == EventKind::allocate_by_tag;
      if (allocates) --left;
    }
    return count;
  }

  void add(MemoryKind kind, const Block& block, uint64_t bytes) {
    if (kind != kind_ || filter_ == nullptr || !filter_->keeps(kind, block)) return;
    held_bytes_ += bytes;
    if (held_bytes_ <= peak_bytes_) return;
    peak_bytes_ = held_bytes_;
    peak_time_ = now_;
    allocations_to_peak_ = allocations_;
    has_risen_ = true;
  }

  void on_changes(MemoryKind kind, BlockChanges changes) override {
    for (const BlockChange& change : changes) {
      if (kind == kind_ && !change.is_free()) ++allocations_;
      add(kind, change, change.added_bytes());
    }
  }
  void on_abandon(MemoryKind kind, const Block& block) override { add(kind, block, -block.bytes); }
  void on_past(const PastFact& fact) override {
    if (const auto* level = fact.as<past::Level>()) add(fact.kind, fact.block, level->added_bytes);
    const auto* ceilings = fact.as<past::Ceilings>();
    if (ceilings != nullptr && fact.kind == kind_ && filter_ != nullptr && filter_->keeps(kind_, fact.block))
      ceilings_.add(0, fact.block, *ceilings);
  }
  void on_time(Duration now) override { now_ = now; }
  void on_mark(ThreadId /*thread*/, NameId name) override { note(catalog_.names[name]); }
  void on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& /*heap*/) override {
    note(name_of(*snapshot));
  }
  void note(const std::string& name) {
    if (name == peak_moment || time_named(name, {})) marks_.insert(name);
  }

  const Catalog& catalog_;
  MemoryKind kind_;
  Filter* filter_;
  LiveHeap heap_;
  std::set<std::string> marks_;
  uint64_t held_bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  Duration now_{};
  Duration peak_time_{};
  PastCeilings ceilings_;
  uint64_t events_ = 0;
  uint64_t events_to_peak_ = 0;
  // Within the part that is being fed.
  uint64_t allocations_ = 0;
  uint64_t allocations_to_peak_ = 0;
  bool has_risen_ = false;
};

const std::string* name_in(const std::optional<Moment>& moment) {
  return moment ? std::get_if<std::string>(&*moment) : nullptr;
}

}  // namespace

SettledMoments settle_moments(LogSet& logs, Attributor& attributor, const Query& query) {
  SettledMoments settled{query};
  const std::array moments{&settled.query.from, &settled.query.to, &settled.query.since};
  bool needs_peak = false;
  bool needs_end = false;
  for (const std::optional<Moment>* moment : moments) {
    const std::string* name = name_in(*moment);
    needs_peak |= name != nullptr && *name == peak_moment;
    needs_end |= name != nullptr && time_named(*name, {});
  }
  if (!needs_peak && !needs_end) return settled;

  Query filters = query;
  filters.since.reset();
  if (kind_of(query.view).applies_tags) filters.tags.clear();
  Filter filter(logs.catalog(), attributor, filters);
  std::optional<Scout> scout;
  Duration duration{};
  try {
    do {
      scout.emplace(logs.catalog(), kind_of(query.view).kind, needs_peak ? &filter : nullptr);
      const auto sink = [&](std::span<const Event> events, double /*fraction_read*/) {
        scout->feed(events);
        if (!needs_peak) logs.skim_the_rest();
      };
      duration = logs.read(sink).duration;
    } while (needs_peak && filter.revise());
  } catch (const limits::Exceeded&) {
    return settled;  // The next pass meets it too, and names the log.
  }

  if (needs_peak && !scout->has_mark(peak_moment)) {
    if (const std::optional<PastOutline>& past = logs.outline().past) scout->require_detail_at_peak(*past);
    settled.events_to_peak = scout->events_to_peak();
  }
  for (std::optional<Moment>* moment : moments) {
    const std::string* name = name_in(*moment);
    if (name == nullptr || scout->has_mark(*name)) continue;
    const std::optional<Duration> time = time_named(*name, duration);
    if (time) *moment = *time;
    // A window by time leaves out its end, and the run's last events with it.
    if (time == duration && moment == &settled.query.to) moment->reset();
  }
  return settled;
}

}  // namespace memlog
