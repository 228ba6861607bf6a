#include "recorder/blind_spots.h"

#include <iterator>

#include "recorder/threads.h"

namespace memlog {
namespace {

using Reason = os::Text<383>;

struct BlindSpot {
  std::atomic<bool> is_filled;  ///< Its release store pairs with the acquire loads before `reason` is read.
  Reason reason;
};

/// The first makes the report incomplete. Those past the last would only make it longer.
constinit BlindSpot spots[6] = {};
std::atomic<size_t> spot_count;

}  // namespace

void record_blind_spot(std::initializer_list<std::string_view> reason) {
  process.has_missed_blocks.store(true, std::memory_order_relaxed);
  Reason text;
  text << "some of its heap can't be traced: ";
  for (const std::string_view part : reason) text << part;
  for (const BlindSpot& spot : spots) {
    if (spot.is_filled.load(std::memory_order_acquire) && spot.reason.view() == text.view()) return;
  }
  // Held first: a new child of a fork starts here, and logs the spots that it finds.
  const HeldStream stream;
  const size_t index = spot_count.fetch_add(1, std::memory_order_relaxed);
  if (!stream || index >= std::size(spots)) return;
  spots[index].reason = text;
  spots[index].is_filled.store(true, std::memory_order_release);
  stream->notice(format::NoticeCode::heap_not_traced, text.view());
}

void record_inherited_blind_spots(Stream& stream) {
  for (const BlindSpot& spot : spots) {
    if (spot.is_filled.load(std::memory_order_acquire))
      stream.notice(format::NoticeCode::heap_not_traced, spot.reason.view());
  }
}

}  // namespace memlog
