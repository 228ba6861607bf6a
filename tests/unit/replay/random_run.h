// Plays random choices as a run, writing its log and, beside it, the naive model's history of it.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "naive_model.h"
#include "support/log_builder.h"

namespace memlog::test {

/// Deals out a random word as small numbers.
class Dice {
 public:
  explicit Dice(uint64_t word) : word_(word) {}
  uint64_t roll(uint64_t sides) { return std::exchange(word_, word_ / sides) % sides; }

 private:
  uint64_t word_;
};

class RandomRun {
 public:
  struct ThreadState {
    ThreadLog* log;
    size_t process;
    std::string name;
    std::map<View, size_t> latest_block{};
  };

  RandomRun(const std::vector<uint64_t>& choices, uint64_t addresses) : addresses_(addresses) {
    start_process(false);
    for (const uint64_t choice : choices) play(Dice(choice));
    // The first process outlives the others, so that the run goes on after each of them.
    threads[0].log->mark("last").exit();
    history.marks["last"] = next_moment();
  }

  LogBuilder log;
  History history;
  std::vector<ThreadState> threads;
  Duration now{};

  static std::string name_of_process(size_t process) { return "p" + std::to_string(process); }

 private:
  static constexpr uint64_t page_bytes = 4096;
  using Place = std::tuple<size_t, View, uint64_t>;

  size_t next_moment() {
    history.times.push_back(now);
    return history.times.size() - 1;
  }

  void start_process(bool forked) {
    const size_t process = forked_.size();
    const std::string name = name_of_process(process);
    forked_.push_back(forked);
    running_.push_back(threads.size());
    const auto pid = static_cast<uint32_t>(100 + process);
    threads.push_back({&log.start_process({.pid = pid, .forked = forked, .command = {name}}), process, name});
  }

  void play(Dice dice) {
    const uint64_t kind = dice.roll(100);
    const size_t thread = running_[dice.roll(running_.size())];
    const uint64_t address = 0x10000 + 16 * dice.roll(addresses_);
    // The tags in use drift, so that those in the lead change as the run goes on.
    const std::string tag(1, static_cast<char>('a' + (dice.roll(4) + history.times.size() / 400) % 26));
    const uint64_t size_bytes = std::array<uint64_t, 8>{0, 1, 16, 24, 100, 640, 4096, 5000}[dice.roll(8)];
    const uint64_t page = 1 + dice.roll(12);
    const uint64_t span_bytes = 1 + dice.roll(4) * page_bytes + dice.roll(2) * (page_bytes - 1);
    ThreadLog& out = *threads[thread].log;

    if (kind < 32) {
      out.scope(tag).allocate(address, size_bytes);
      allocate(View::heap, thread, tag, address, size_bytes);
    } else if (kind < 62) {
      out.free(address);
      free(View::heap, thread, address);
    } else if (kind < 68) {
      out.record(format::PoolAllocation{address, size_bytes, 0, out.name(tag)});
      allocate(View::pools, thread, tag, address, size_bytes);
    } else if (kind < 73) {
      out.record(format::PoolFree{address});
      free(View::pools, thread, address);
    } else if (kind < 78) {
      out.scope(tag).record(format::Map{page * page_bytes, span_bytes, 0});
      map(thread, tag, page, span_bytes);
    } else if (kind < 82) {
      out.record(format::Unmap{page * page_bytes, span_bytes});
      unmap(thread, page, span_bytes);
    } else if (kind < 84) {
      remap(thread, tag, page, span_bytes, 1 + dice.roll(12));
    } else if (kind < 93) {
      now += std::chrono::milliseconds(dice.roll(20) == 0 ? 4000 : 5 * dice.roll(5));
      log.set_time(now);
    } else if (kind < 96) {
      const std::string name = "m" + std::to_string(history.marks.size());
      out.mark(name);
      history.marks[name] = next_moment();
    } else if (dice.roll(1 + history.times.size() / 100) == 0) {
      change_cast(kind - 96, thread, dice);
    }
  }

  void change_cast(uint64_t kind, size_t thread, Dice& dice) {
    const size_t process = threads[thread].process;
    if (kind == 0) {
      start_process(dice.roll(2) == 0);
    } else if (kind == 1) {
      const std::string name = "t" + std::to_string(threads.size());
      running_.push_back(threads.size());
      threads.push_back(
          {&threads[thread].log->start_thread(static_cast<uint32_t>(1000 + threads.size()), name), process,
           name});
    } else if (kind == 2 && dice.roll(4) == 0) {
      threads[thread].log->record(format::Recording{0}).record(format::Recording{1});
      has_paused_.insert(process);
      for (ThreadState& other : threads) {
        if (other.process == process) other.latest_block.clear();
      }
    } else if (kind == 3 && process != 0) {
      threads[thread].log->exit();
      std::erase_if(running_, [&](size_t other) { return threads[other].process == process; });
      const size_t moment = next_moment();
      for (Piece& piece : history.pieces) {
        if (piece.process == process && piece.freed == never) piece.abandoned = moment;
      }
    }
  }

  void add_piece(View view, size_t thread, const std::string& tag, uint64_t address, uint64_t block_bytes,
                 uint64_t bytes, size_t moment) {
    const size_t process = threads[thread].process;
    live_[{process, view, address}] = history.pieces.size();
    history.pieces.push_back({view, tag, thread, process, block_bytes, bytes, moment, moment});
    threads[thread].latest_block[view] = moment;
  }

  /// Null if nothing is there.
  Piece* take(View view, size_t thread, uint64_t address) {
    const auto found = live_.extract({threads[thread].process, view, address});
    if (!found) return nullptr;
    Piece& piece = history.pieces[found.mapped()];
    piece.freed = next_moment();
    return &piece;
  }

  [[nodiscard]] bool is_latest(const Piece& piece) const {
    const auto& latest = threads[piece.thread].latest_block;
    return latest.contains(piece.view) && latest.at(piece.view) == piece.block;
  }

  void allocate(View view, size_t thread, const std::string& tag, uint64_t address, uint64_t size_bytes) {
    take(view, thread, address);
    add_piece(view, thread, tag, address, size_bytes, size_bytes, next_moment());
  }

  void free(View view, size_t thread, uint64_t address) {
    const size_t process = threads[thread].process;
    if (Piece* piece = take(view, thread, address)) {
      piece->temporary = is_latest(*piece);
    } else if (forked_[process] || !has_paused_.contains(process)) {
      history.strays.push_back({view, thread, next_moment(), forked_[process]});
    }
  }

  void map(size_t thread, const std::string& tag, uint64_t page, uint64_t size_bytes) {
    unmap(thread, page, size_bytes);
    const size_t moment = next_moment();
    for (uint64_t done = 0; done < size_bytes; done += page_bytes) {
      add_piece(View::mapped, thread, tag, page++, size_bytes, std::min(page_bytes, size_bytes - done),
                moment);
    }
  }

  void unmap(size_t thread, uint64_t page, uint64_t size_bytes) {
    for (uint64_t done = 0; done < size_bytes; done += page_bytes) {
      Piece* piece = take(View::mapped, thread, page++);
      if (piece == nullptr || !is_latest(*piece)) continue;
      piece->temporary = std::ranges::none_of(history.pieces, [&](const Piece& other) {
        return other.block == piece->block && other.freed == never;
      });
    }
  }

  void remap(size_t thread, const std::string& tag, uint64_t page, uint64_t size_bytes, uint64_t new_page) {
    threads[thread].log->scope(tag).record(format::RemapFrom{page * page_bytes, size_bytes});
    threads[thread].log->record(format::RemapTo{new_page * page_bytes, 2 * size_bytes, 0});
    const bool anonymous = live_.contains({threads[thread].process, View::mapped, page});
    unmap(thread, page, size_bytes);
    anonymous ? map(thread, tag, new_page, 2 * size_bytes) : unmap(thread, new_page, 2 * size_bytes);
  }

  uint64_t addresses_;
  std::vector<size_t> running_;
  std::vector<bool> forked_;
  std::set<size_t> has_paused_;
  std::map<Place, size_t> live_;
};

}  // namespace memlog::test
