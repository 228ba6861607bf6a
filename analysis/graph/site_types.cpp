#include "graph/site_types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "graph/object_graph.h"

namespace memlog {

std::string SiteTypes::type_by(const Evidence& evidence) {
  constexpr size_t most_classes = 3;
  // A few blocks are always between their allocation and their constructor.
  const bool is_typed = evidence.blocks - evidence.typed_blocks <= evidence.typed_blocks / 10;
  if (!is_typed || evidence.classes.size() > most_classes) return "";
  return fmt::to_string(fmt::join(evidence.classes, " or "));
}

bool SiteTypes::learn(const HeapSnapshot& snapshot, const LiveHeap& heap) {
  using Word = std::pair<uint64_t, uint64_t>;
  std::deque<Word> words;
  snapshot.for_each_word([&](uint64_t place, uint64_t value) {
    if (location_in(snapshot, value).module != ModuleId::none) words.emplace_back(place, value);
  });
  for_each_block(snapshot, heap, [&](uint64_t address, const Block& block) {
    Evidence& evidence = sites_[block.site];
    ++evidence.blocks;
    const auto word = std::ranges::lower_bound(words, address, {}, &Word::first);
    if (word == words.end() || word->first != address) return;
    const std::string_view name = names_.class_at(location_in(snapshot, word->second));
    if (name.empty()) return;
    evidence.classes.insert(name);
    ++evidence.typed_blocks;
  });

  bool changed = false;
  for (auto& [site, evidence] : sites_) {
    std::string type = type_by(evidence);
    if (type == evidence.type || !attributor_.type_in_stack(site).empty()) continue;
    attributor_.set_type(site, evidence.type = std::move(type));
    changed = true;
  }
  return changed;
}

}  // namespace memlog
