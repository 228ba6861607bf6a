#include "replay/churn_watch.h"

#include <utility>

namespace memlog {

void ChurnWatch::take(uint64_t address, const BlockChange& change) {
  if (change.sampled) return;
  change.is_free() ? free(address, change, change.by) : allocate(address, change);
}

void ChurnWatch::tell(Listener& listener) {
  if (!found_.empty()) listener.on_churn(found_);
  found_.clear();
}

ChurnWatch::History& ChurnWatch::history_of(ThreadId thread) {
  if (index_of(thread) >= threads_.size()) threads_.resize(index_of(thread) + 1);
  return threads_[index_of(thread)];
}

bool ChurnWatch::outgrows(const Block& larger, const Block& smaller) const {
  return larger.size_bytes > smaller.size_bytes && larger.site == smaller.site;
}

/// A log has a realloc as a free and then an allocation. The first release's logs name no function.
bool ChurnWatch::may_be_realloc(SiteId site) const {
  const std::string& function = catalog_.names[catalog_.sites[site].entry];
  return function.empty() || function.find("realloc") != std::string::npos ||
         function.find("rallocx") != std::string::npos;
}

void ChurnWatch::allocate(uint64_t address, const Block& block) {
  History& history = history_of(block.thread);
  history.newest = (history.newest + 1) % history.recent.size();
  history.recent[history.newest] = address;
  history.successor = block;
  const std::optional<Block> freed = std::exchange(history.just_freed, std::nullopt);
  if (!freed || !outgrows(block, *freed) || !may_be_realloc(block.site)) return;
  found_.push_back({block, true, freed->size_bytes});
  history.successor.reset();
}

void ChurnWatch::free(uint64_t address, const Block& block, ThreadId by) {
  History& owner = history_of(block.thread);
  for (size_t age = 0, place = owner.newest; age <= short_life; ++age) {
    if (owner.recent[place] == address) {
      owner.recent[place] = 0;
      found_.push_back({block});
      if (age == 0) owner.successor.reset();
      break;
    }
    place = place == 0 ? short_life : place - 1;
  }

  History& freer = history_of(by);
  freer.just_freed = block;
  if (!freer.successor || !outgrows(*freer.successor, block)) return;
  found_.push_back({*freer.successor, true, block.size_bytes});
  freer.successor.reset();
  freer.just_freed.reset();
}

}  // namespace memlog
