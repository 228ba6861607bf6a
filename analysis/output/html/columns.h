// Writes a table by columns, so that a field is named once however many rows there are.
//
//   Columns column(json, rows);
//   column("bytes", &Row::bytes);  // "bytes": [1, 2, 3]
#pragma once

#include <functional>
#include <string_view>
#include <type_traits>

#include "output/json_writer.h"

namespace memlog::html {

/// Each column is a member of the object that `json` has open. page/data.js turns them back into records.
template <class Items>
class Columns {
 public:
  Columns(JsonWriter& json, const Items& items) : json_(json), items_(items) {}

  /// `cell` gives an item's value, or writes it and returns nothing. Truth is written as 0 or 1.
  void operator()(std::string_view name, auto cell) const {
    json_.key(name).array([&] {
      for (const auto& item : items_) {
        using Value = std::remove_cvref_t<decltype(std::invoke(cell, item))>;
        if constexpr (std::is_void_v<Value>) {
          std::invoke(cell, item);
        } else if constexpr (std::is_same_v<Value, bool>) {
          json_.value(std::invoke(cell, item) ? 1 : 0);
        } else {
          json_.value(std::invoke(cell, item));
        }
      }
    });
  }

 private:
  JsonWriter& json_;
  const Items& items_;
};

}  // namespace memlog::html
