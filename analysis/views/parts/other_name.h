// The name of the row that sums those not shown.
#pragma once

#include <algorithm>
#include <string>

namespace memlog {

/// `other`, unless a row that is shown has that name: readers of JSON and CSV tell rows apart by name.
template <class Rows, class NameOf>
std::string other_name(const Rows& shown, NameOf name_of) {
  std::string name = "other";
  while (std::ranges::count(shown, name, name_of) != 0) name += " rows";
  return name;
}

}  // namespace memlog
