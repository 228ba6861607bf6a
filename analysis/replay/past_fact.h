// A fact of a folded past, with what it is about, and its form as events.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "model/event.h"
#include "model/past.h"
#include "replay/block.h"

namespace memlog {

struct PastFact {
  past::Fact what;
  MemoryKind kind = MemoryKind::heap;
  /// Its site and process. Its thread is any of that process's, except in a Remnant and in what the live heap
  /// needs. Of a Remnant it is one whole block.
  Block block{};

  template <class Fact>
  [[nodiscard]] const Fact* as() const {
    return std::get_if<Fact>(&what);
  }
  /// Whether it is about one site, and so belongs to a row.
  [[nodiscard]] bool has_site() const {
    return as<past::Level>() != nullptr || as<past::Churn>() != nullptr || as<past::Ceilings>() != nullptr ||
           as<past::Remnant>() != nullptr;
  }
};

using PastFactSink = std::function<void(const PastFact& fact)>;

/// The blocks of a Remnant as one.
Block all_copies(const PastFact& remnant);

/// `past_numbers` events, if it has more than one number that isn't 0, and then a `past`.
void write_as_events(const PastFact& fact, const std::function<void(const Event&)>& write);

class PastFactReader {
 public:
  /// Takes either kind of event. Gives nothing for a `past_numbers`, or a fact from a later release. The
  /// block lacks its process. Throws limits::Exceeded.
  std::optional<PastFact> take(const Event& event);

 private:
  std::array<uint64_t, 9> numbers_{};
  size_t count_ = 1;  // The first comes last.
};

}  // namespace memlog
