// What the modules' symbol tables call the places that a snapshot refers to.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "attribute/attributor.h"
#include "symbols/symbolizer.h"

namespace memlog {

class DataNames {
 public:
  DataNames(Symbolizer& symbolizer, Attributor& attributor)
      : symbolizer_(symbolizer), attributor_(attributor) {}

  /// The variable or the vtable that the place lies in, or null.
  const DataSymbol* symbol_at(const Location& place);

  /// The class whose vtable the place lies in, or empty. Valid for this object's life.
  std::string_view class_at(const Location& place);

  /// The type of a block whose first word points at `first_word`, or empty. Its stack's word goes first: the
  /// first word of a vector's storage is only its first element's.
  std::string_view type_of(SiteId site, const Location& first_word);

 private:
  Symbolizer& symbolizer_;
  Attributor& attributor_;
  std::unordered_map<const DataSymbol*, std::string> classes_;
};

}  // namespace memlog
