// Reading PSS. The kernel walks the process's page tables for it, some milliseconds a gigabyte, and meanwhile
// the process can't map or unmap. So rounds are rare, and leave out the walks that could tell little.
#include <algorithm>

#include "launcher/watch/run_watch.h"

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;

/// Rounds get at most one part in this many of the time.
constexpr int shares = 100;
constexpr auto least_wait = 10ms;
/// The walk of so much takes well under a millisecond.
constexpr uint64_t small_bytes = 32 << 20;

/// Other programs' comings and goings change the share of the libraries all the time.
bool is_news(std::optional<uint64_t> logged_bytes, uint64_t size_bytes) {
  const uint64_t slack_bytes = std::max<uint64_t>(size_bytes / 256, 256 << 10);
  return !logged_bytes || size_bytes > *logged_bytes + slack_bytes ||
         *logged_bytes > size_bytes + slack_bytes;
}

}  // namespace

void RunWatch::read_pss(Clock::duration budget) {
  const Clock::time_point start = Clock::now();
  if (pss_.unread.empty()) {
    if (start < pss_.next_start || processes_.empty()) return;
    pss_.has_forks = false;
    for (const auto& [key, process] : processes_) {
      pss_.unread.push_back(key);
      pss_.has_forks |= process.arrival.forked && !process.has_ended;
    }
  }
  const Clock::duration spent = cpu_time();
  while (!pss_.unread.empty()) {
    const Key key = pss_.unread.back();
    pss_.unread.pop_back();
    if (const auto entry = processes_.find(key); entry != processes_.end()) {
      if (const std::optional<uint64_t> size_bytes = pss_of(entry->second))
        pss_.readings.emplace_back(key, *size_bytes);
    }
    if (Clock::now() > start + budget) break;
  }
  if (pss_.unread.empty()) log_pss();
  pss_.cost += cpu_time() - spent;
  if (pss_.unread.empty())
    pss_.next_start =
        Clock::now() + std::max<Clock::duration>(shares * std::exchange(pss_.cost, {}), least_wait);
}

std::optional<uint64_t> RunWatch::pss_of(Process& process) const {
  const std::optional<Residence> residence = process.has_ended ? std::nullopt : process.handle.residence();
  if (!residence) return std::nullopt;
  // Without forks, only files and shared memory can be shared, and only another process can count them twice.
  const uint64_t sharable_bytes =
      residence->size_bytes - std::min(residence->anonymous_bytes, residence->size_bytes);
  const bool may_share_much =
      pss_.has_forks || (processes_.size() > 1 && sharable_bytes > residence->size_bytes / 16);
  if (residence->size_bytes > small_bytes && !may_share_much)
    return residence->size_bytes - std::min(process.others_share_bytes, sharable_bytes);
  const std::optional<Proportion> proportion = process.handle.proportion();
  if (!proportion) return std::nullopt;
  process.others_share_bytes = proportion->rss_bytes - std::min(proportion->pss_bytes, proportion->rss_bytes);
  return proportion->pss_bytes;
}

void RunWatch::log_pss() {
  std::vector<std::pair<Process*, uint64_t>> readings;
  bool has_news = false;
  for (const auto& [key, size_bytes] : std::exchange(pss_.readings, {})) {
    const auto entry = processes_.find(key);
    // What a process has given up since it was read may have counted again, in the share of one read later.
    const std::optional<Residence> now =
        entry == processes_.end() ? std::nullopt : entry->second.handle.residence();
    if (!now) continue;
    Process& process = entry->second;
    readings.emplace_back(&process, std::min(size_bytes, now->size_bytes));
    has_news |= is_news(process.logged_pss_bytes, readings.back().second);
  }
  if (!has_news) return;
  ++pss_.number;
  for (const auto& [process, size_bytes] : readings) {
    // The reader sets PSS against RSS, which therefore must be as fresh.
    read_rss(*process);
    process->logged_pss_bytes = size_bytes;
    process->log->file->stream().write(format::WatchedPss{process->arrival.serial, pss_.number, size_bytes});
  }
}

}  // namespace memlog::launcher
