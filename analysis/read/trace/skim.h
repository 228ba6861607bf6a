// Steps over short records without decoding them, which is most of what a report on an early window does.
#pragma once

#include <cstdint>

namespace memlog {

/// `at` is a short record. Returns the first record that isn't, or `end`, or null if the last runs past that.
/// With `is_stamped`, the records' steps are added to `stamp`.
const uint8_t* skip_short_records(const uint8_t* at, const uint8_t* end, bool is_stamped, uint64_t& stamp);

}  // namespace memlog
