// Which blocks no root reaches, and how those point at each other. Nothing here recurses.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "graph/edges.h"

namespace memlog {

enum class Fate : uint8_t {
  reachable,
  direct,    ///< Lost, and no other lost block points to it.
  indirect,  ///< Lost, and another does.
  on_cycle,  ///< The same, and it reaches that one in turn.
  hidden,    ///< Lost, and suppressed or reached by a lost block that is.
};

/// By block. The first `block_count` nodes are blocks, and the rest are roots. `is_suppressed` is asked only
/// about lost blocks. `on_cycle` hears each largest set of them that all reach each other, unless it is
/// hidden.
std::vector<Fate> find_fates(const Edges& edges, size_t block_count,
                             const std::function<bool(Node block)>& is_suppressed,
                             const std::function<void(std::span<const Node> blocks)>& on_cycle);

}  // namespace memlog
