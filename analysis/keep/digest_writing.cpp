#include <algorithm>
#include <optional>
#include <tuple>

#include "keep/digest.h"
#include "views/parts/birth.h"

namespace memlog::keep {

class Digest::Writer {
 public:
  Writer(Digest& digest, const Roster& roster, const std::function<void(const Event&)>& out)
      : digest_(digest), roster_(roster), out_(out), rss_(digest.lives_.size()), rss_sums_(rss_.size()) {}

  void write() {
    write_timeline();
    if (!anyone_) return;
    reach(digest_.now_);
    for (Book& book : digest_.books_)
      book.write_rest(roster_, [&](const PastFact& fact) { write_placed(fact); });
    write_processes();
    write_blocks();
    for (const auto& [thread, spans] : digest_.open_spans_) {
      if (digest_.has_left_[index_of(digest_.catalog_.threads[thread].process)]) continue;
      for (const SiteId site : spans.sites)
        out_({0, spans.instructions, site, thread, EventKind::span_begin});
    }
    for_each_process([&](ProcessId process) {
      if (digest_.heap_.is_departing(process)) write(process, EventKind::process_end);
    });
  }

 private:
  /// In the order that they take at one time.
  enum class Turn : uint8_t { start, state, note, end };
  struct Item {
    Duration time;
    Turn turn;
    std::function<void()> write;
  };

  template <class Visit>
  void for_each_process(Visit visit) const {
    for (size_t index = 0; index < digest_.lives_.size(); ++index) {
      if (digest_.lives_[index].has_started) visit(static_cast<ProcessId>(index));
    }
  }

  void reach(Duration time) {
    if (time > now_) out_({.value = static_cast<uint64_t>((now_ = time).count()), .kind = EventKind::time});
  }
  void write(ProcessId process, EventKind kind, uint64_t value = 0, SiteId site = SiteId::unknown) {
    out_({0, value, site, roster_.any_thread_of(process), kind});
  }
  /// Every event needs a thread whose process has started.
  void write_placed(PastFact fact) {
    const bool is_of_process = digest_.lives_[index_of(fact.block.process)].has_started;
    if (fact.as<past::Remnant>() == nullptr)
      fact.block.thread = roster_.any_thread_of(is_of_process ? fact.block.process : *anyone_);
    write_as_events(fact, out_);
  }

  void write_timeline() {
    std::vector<Item> items;
    add_lives(items);
    add_notes(items);
    for (Book& book : digest_.books_) {
      for (const Course::State& state : book.course().states()) {
        items.push_back({state.time, Turn::state, [this, &book, &state] {
                           book.write_state(state, [this](const PastFact& fact) { write_placed(fact); });
                         }});
      }
    }
    for (const Course::State& state : digest_.rss_course_.states())
      items.push_back({state.time, Turn::state, [this, &state] { write_rss(state); }});
    std::ranges::stable_sort(items, {}, [](const Item& item) { return std::pair(item.time, item.turn); });
    for (const Item& item : items) {
      reach(item.time);
      item.write();
    }
  }

  void add_lives(std::vector<Item>& items) {
    std::map<ProcessId, Stretch> lives;
    for_each_process([&](ProcessId process) {
      const ProcessHistory own = digest_.heap_.history(process);
      Stretch& life = lives.try_emplace(roster_.first_like(process), Stretch{own.start}).first->second;
      life = {std::min(life.from, own.start), std::max(life.to, own.end.value_or(Duration{}))};
    });
    for (const auto& [first, life] : lives) {
      items.push_back({life.from, Turn::start, [this, process = first] {
                         if (!anyone_) anyone_ = process;
                         write(process, EventKind::process_start);
                         // Readings are far apart now. Where there really were none, past::RssUnknown says.
                         write(process, EventKind::rss_watch, 1);
                       }});
      if (digest_.has_left_[index_of(first)])
        items.push_back(
            {life.to, Turn::end, [this, process = first] { write(process, EventKind::process_end); }});
    }
  }

  void add_notes(std::vector<Item>& items) {
    std::map<NameId, SiteId> sites;
    for (size_t index = 0; !digest_.notes_.empty() && index < digest_.catalog_.sites.size(); ++index) {
      const Site& site = digest_.catalog_.sites[static_cast<SiteId>(index)];
      if (site.stack == StackId::empty) sites.emplace(site.tag, static_cast<SiteId>(index));
    }
    for (const Note& note : digest_.notes_) {
      items.push_back({note.time, Turn::note,
                       [this, &note, site = sites[note.name]] { write(note.process, note.kind, 0, site); }});
    }
  }

  void write_rss(const Course::State& state) {
    std::map<ProcessId, uint64_t> before;
    for (const auto& [cell, level] : state.entries) {
      const ProcessId first = roster_.first_like(static_cast<ProcessId>(cell));
      uint64_t& sum = rss_sums_[index_of(first)];
      before.emplace(first, sum);
      sum += level.bytes - std::exchange(rss_[index_of(cell)], level.bytes);
    }
    for (const bool falls : {true, false}) {
      for (const auto& [process, size_bytes] : before) {
        const uint64_t sum = rss_sums_[index_of(process)];
        if ((sum < size_bytes) == falls) write(process, EventKind::rss, sum);
      }
    }
  }

  void write_processes() {
    for_each_process([&](ProcessId process) {
      const Life& life = digest_.lives_[index_of(process)];
      if (life.snapshot_count != 0)
        write_placed({.what = past::Snapshots{life.snapshot_count}, .block = {.process = process}});
      if (digest_.has_left_[index_of(process)]) return;
      if (!life.is_watched) write(process, EventKind::rss_watch, 0);
      if (life.is_paused && !life.is_pause_listed) write(process, EventKind::pause);
    });
    digest_.rss_.describe_past(now_, [&](const PastFact& fact) { write_placed(fact); });
  }

  void write_blocks() {
    struct Survivor {
      uint64_t address;
      uint64_t size_bytes;
      SiteId site;
      ThreadId thread;
      uint32_t birth;
      EventKind kind;
    };
    std::optional<uint32_t> birth;
    const auto write_all = [&](std::vector<Survivor>& survivors) {
      // Blocks of one age are neighbours more often than not, so both take few bytes.
      std::ranges::sort(survivors, {}, [](const Survivor& any) { return std::pair(any.birth, any.address); });
      for (const Survivor& any : survivors) {
        if (std::exchange(birth, any.birth) != any.birth)
          write_placed({past::Born{birth::time_of(any.birth)}});
        out_({any.address, any.size_bytes, any.site, any.thread, any.kind});
      }
    };

    const LiveHeap& heap = digest_.heap_;
    std::vector<Survivor> latest;
    for_each_process([&](ProcessId process) {
      for (const MemoryKind kind : {MemoryKind::heap, MemoryKind::pools}) {
        const EventKind allocate = kind == MemoryKind::heap ? EventKind::allocate : EventKind::pool_allocate;
        std::vector<Survivor> others;
        heap.for_each_block(process, kind, [&](uint64_t address, const Block& block) {
          (heap.is_latest(kind, block.thread, address) ? latest : others)
              .push_back({address, block.size_bytes, block.site, block.thread, block.birth, allocate});
        });
        write_all(others);
      }
    });
    write_placed({past::Outdated{}});
    write_all(latest);
    write_placed({past::Born{now_}});
    heap.describe_mappings([&](const PastFact& fact) { write_as_events(fact, out_); });
  }

  Digest& digest_;
  const Roster& roster_;
  const std::function<void(const Event&)>& out_;
  Duration now_{};
  std::optional<ProcessId> anyone_;  ///< The first to start.
  std::vector<uint64_t> rss_;        ///< By process, as far as it is written.
  std::vector<uint64_t> rss_sums_;   ///< The same with those like it.
};

void Digest::write(const Roster& roster, const std::function<void(const Event&)>& out) {
  Writer(*this, roster, out).write();
}

}  // namespace memlog::keep
