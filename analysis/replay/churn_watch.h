// Finds the heap blocks that are freed soon, and those that only replace a smaller one. That takes addresses,
// and every allocation of a thread whatever a query's filters, so no view can do it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "replay/listener.h"

namespace memlog {

class ChurnWatch {
 public:
  /// A block is short-lived if its thread has made no more than this many allocations since.
  static constexpr size_t short_life = 100;

  explicit ChurnWatch(const Catalog& catalog) : catalog_(catalog) {}

  /// An allocation or a free.
  void take(uint64_t address, const BlockChange& change);
  /// The allocations so far were not heard in their true order.
  void forget() { threads_.clear(); }
  /// Hands over what has been found since the last call.
  void tell(Listener& listener);

 private:
  struct History {
    /// A ring of the latest allocations' addresses, with 0 for those that were freed.
    std::array<uint64_t, short_life + 1> recent{};
    size_t newest = 0;
    std::optional<Block> successor;  ///< The latest allocation, while it is live and has replaced nothing.
    std::optional<Block> just_freed;
  };

  History& history_of(ThreadId thread);
  void allocate(uint64_t address, const Block& block);
  void free(uint64_t address, const Block& block, ThreadId by);
  [[nodiscard]] bool outgrows(const Block& larger, const Block& smaller) const;
  [[nodiscard]] bool may_be_realloc(SiteId site) const;

  const Catalog& catalog_;
  std::vector<History> threads_;
  std::vector<ChurnEvent> found_;
};

}  // namespace memlog
