#include "replay/past_fact.h"

#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "format/varint.h"
#include "read/limits.h"

namespace memlog {
namespace {

using Numbers = std::array<uint64_t, 9>;

/// An event's address has the kind of memory below the fact's.
constexpr unsigned kind_bits = 2;

template <class Fact>
past::Fact fact_from(const Numbers& numbers) {
  static_assert(sizeof(Fact) <= sizeof(Numbers) && std::is_trivially_copyable_v<Fact>);
  Fact fact{};
  if constexpr (!std::is_empty_v<Fact>) std::memcpy(static_cast<void*>(&fact), numbers.data(), sizeof fact);
  return fact;
}

constexpr auto makers = []<size_t... index>(std::index_sequence<index...>) {
  return std::array{&fact_from<std::variant_alternative_t<index, past::Fact>>...};
}
(std::make_index_sequence<std::variant_size_v<past::Fact>>());

bool is_amount(double number) { return number >= 0 && std::isfinite(number); }
bool is_size(uint64_t size_bytes) { return size_bytes <= limits::max_size_bytes; }
bool is_time(Duration time) { return static_cast<uint64_t>(time.count()) <= limits::max_time_ns; }

bool makes_sense(const auto& /*fact*/) { return true; }
bool makes_sense(const past::Level& fact) { return std::isfinite(fact.added_variance); }
bool makes_sense(const past::Witness& fact) { return is_time(fact.time); }
bool makes_sense(const past::Born& fact) { return is_time(fact.time); }
bool makes_sense(const past::Mapped& fact) { return is_size(fact.size_bytes); }
bool makes_sense(const past::RssOfProcess& fact) { return is_size(fact.peak_bytes); }
bool makes_sense(const past::RssUnknown& fact) { return is_time(fact.from) && is_time(fact.to); }
bool makes_sense(const past::Churn& fact) {
  return is_size(fact.size_bytes) && is_amount(fact.count) && is_amount(fact.count_variance) &&
         is_amount(fact.bytes_variance);
}
bool makes_sense(const past::Remnant& fact) {
  return is_size(fact.size_bytes) && is_amount(fact.count) && fact.count < 0x1p63 && fact.copies != 0 &&
         fact.bytes <= INT64_MAX / fact.copies && is_time(fact.last_born) && is_time(fact.oldest_age) &&
         is_amount(fact.age_sum_ns);
}

}  // namespace

Block all_copies(const PastFact& remnant) {
  const uint64_t copies = std::get<past::Remnant>(remnant.what).copies;
  Block all = remnant.block;
  all.bytes *= copies;
  all.count *= static_cast<double>(copies);
  return all;
}

void write_as_events(const PastFact& fact, const std::function<void(const Event&)>& write) {
  Numbers numbers{};
  std::visit(
      [&]<class Fact>(const Fact& what) {
        if constexpr (!std::is_empty_v<Fact>) std::memcpy(numbers.data(), &what, sizeof what);
      },
      fact.what);
  size_t count = numbers.size();
  while (count > 1 && numbers[count - 1] == 0) --count;
  const ThreadId thread = fact.block.thread;
  for (size_t i = 1; i < count; i += 2)
    write({numbers[i], numbers[i + 1], SiteId::unknown, thread, EventKind::past_numbers});
  write({fact.what.index() << kind_bits | index_of(fact.kind), format::zigzag(numbers[0]), fact.block.site,
         thread, EventKind::past});
}

std::optional<PastFact> PastFactReader::take(const Event& event) {
  if (event.kind == EventKind::past_numbers) {
    if (count_ == numbers_.size()) return std::nullopt;
    numbers_[count_++] = event.address;
    numbers_[count_++] = event.value;
    return std::nullopt;
  }
  Numbers numbers = std::exchange(numbers_, {});
  count_ = 1;
  numbers[0] = format::unzigzag(event.value);
  const uint64_t index = event.address >> kind_bits;
  const uint64_t kind = event.address & ((1U << kind_bits) - 1);
  if (index >= makers.size() || kind >= memory_kinds.size()) return std::nullopt;

  PastFact fact{makers[index](numbers), memory_kinds[kind], {.site = event.site, .thread = event.thread}};
  if (!std::visit([](const auto& what) { return makes_sense(what); }, fact.what))
    throw limits::Exceeded("a figure of its folded past is out of range");
  return fact;
}

}  // namespace memlog
