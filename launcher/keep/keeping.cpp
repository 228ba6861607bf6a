#include "launcher/keep/keeping.h"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "launcher/failure.h"

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;

/// A fold frees nothing until it is over, so one that has much to catch up on goes in parts.
constexpr uint64_t least_part_bytes = 256 << 20;
/// As fast as a few threads can fill a log.
constexpr uint64_t bytes_per_ms = 512 << 10;
/// Looking for new modules gets one part in this many of the time.
constexpr int look_shares = 50;
/// Whoever keeps a log holds this byte of it.
constexpr uint64_t keepers_byte = 1;

InputFile take_charge_of(const std::string& path) {
  InputFile log(path);
  log.hold(keepers_byte, keepers_byte + 1);
  if (log.is_held(keepers_byte, keepers_byte + 1)) fail_on(path, "another memlog is folding it already");
  return log;
}

}  // namespace

Keeping::Keeping(const std::string& path, uint64_t keep_bytes)
    : keep_bytes_(keep_bytes), log_(take_charge_of(path)), space_(log_, keep_bytes) {}

// An eighth is for the checkpoint's timeline. Each fold reads and writes all the live blocks, so where those
// outweigh the rest, it waits for more.
uint64_t Keeping::most_detail_bytes() const {
  return std::max(keep_bytes_ - keep_bytes_ / 8, space_.checkpoint_bytes());
}

template <class Work>
void Keeping::attempt(Work work) {
  if (Clock::now() < next_attempt_) return;
  const Clock::time_point start = Clock::now();
  try {
    work();
  } catch (const std::exception& error) {
    if (std::exchange(told_failure_, error.what()) != error.what())
      say(fmt::format("can't fold the log, which grows meanwhile: {}", error.what()));
    next_attempt_ = Clock::now() + std::max<Clock::duration>(1s, 10 * (Clock::now() - start));
  }
}

std::chrono::milliseconds Keeping::tend() {
  space_.tidy();
  say_if_behind();
  if (Clock::now() >= next_look_) attempt([&] { look_at_modules(); });

  // The program goes on writing during a fold, which therefore starts early.
  const uint64_t most_bytes = most_detail_bytes();
  const uint64_t lead_bytes = 2 * std::clamp(written_meanwhile_bytes_, most_bytes / 8, most_bytes / 4);
  const uint64_t due_bytes = std::max(most_bytes - lead_bytes, least_due_bytes_);
  const uint64_t size_bytes = space_.detail_bytes();
  if (size_bytes < due_bytes || Clock::now() < next_attempt_) {
    const std::chrono::milliseconds safe_time((due_bytes - std::min(due_bytes, size_bytes)) / bytes_per_ms);
    return std::clamp<std::chrono::milliseconds>(safe_time, 5ms, 20ms);
  }
  const uint64_t part_bytes = std::max(least_part_bytes, 4 * most_bytes);
  const uint64_t detail_bytes = std::min(most_bytes - lead_bytes, keep_bytes_) / 2;
  attempt([&] {
    fold(std::max(detail_bytes, size_bytes - std::min(size_bytes, part_bytes)), !modules_.replaced().empty());
  });
  return 0ms;
}

void Keeping::fold(uint64_t detail_bytes, bool names_all) {
  const uint64_t before_bytes = space_.detail_bytes();
  const std::optional<std::string> checkpoint =
      keep::fold(log_, {keep_bytes_, detail_bytes, names_all, modules_.replaced()});
  const uint64_t written_bytes = space_.detail_bytes() - std::min(space_.detail_bytes(), before_bytes);
  say_if_behind();
  if (checkpoint) space_.replace_checkpoint(*checkpoint);
  malloc_trim(0);

  const bool is_first = written_meanwhile_bytes_ == UINT64_MAX;
  written_meanwhile_bytes_ = std::max(written_bytes, is_first ? 0 : written_meanwhile_bytes_ / 8 * 7);
  // Idle threads' chunks and the latest snapshot stay, however much they are. More than there was before can
  // only have been written while the checkpoint was stored.
  const uint64_t after_bytes = space_.detail_bytes();
  const uint64_t left_bytes = std::min(after_bytes - std::min(after_bytes, written_bytes), before_bytes);
  const bool is_in_parts = detail_bytes > most_detail_bytes() && left_bytes < before_bytes;
  least_due_bytes_ = is_in_parts ? 0 : left_bytes + std::max(left_bytes, most_detail_bytes()) / 8;
}

void Keeping::look_at_modules() {
  const Clock::time_point start = Clock::now();
  // A log that is behind has no time for this, and has its frames named by each fold.
  const bool lacks_names = space_.detail_bytes() <= 2 * most_detail_bytes() + least_part_bytes &&
                           modules_.hold(keep::modules_in(log_));
  if (lacks_names) fold(most_detail_bytes(), true);
  look_period_ = std::min<Clock::duration>(2 * look_period_, 2s);
  next_look_ = Clock::now() + std::max(look_period_, look_shares * (Clock::now() - start));
}

void Keeping::say_if_behind() {
  const uint64_t size_bytes = space_.detail_bytes();
  if (size_bytes <= std::max({most_detail_bytes() + keep_bytes_ / 8, 2 * least_due_bytes_, 2 * told_bytes_}))
    return;
  told_bytes_ = size_bytes;
  say(fmt::format(
      "folding has fallen behind the program: the log has grown to {}, over --keep {}. Nothing is lost; "
      "--sample or a larger size would help",
      format_bytes(size_bytes + space_.checkpoint_bytes()), format_bytes(keep_bytes_)));
}

void Keeping::finish() {
  say_if_behind();
  next_attempt_ = {};
  const uint64_t most_bytes = keep_bytes_ - keep_bytes_ / 8;
  const bool is_over = space_.detail_bytes() > most_bytes;
  if (is_over || space_.checkpoint_bytes() != 0 || !modules_.replaced().empty())
    attempt([&] { fold(is_over ? keep_bytes_ / 2 : UINT64_MAX, true); });
}

}  // namespace memlog::launcher
