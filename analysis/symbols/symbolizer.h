// The symbols stage: locations become function names, files and lines, each looked up once and only if asked.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/catalog.h"

namespace memlog {

/// A module's or a source file's name, without its folder.
std::string_view file_name_of(std::string_view path);

class Symbolizer {
 public:
  /// `sysroot` is as Query's. Throws Error if that is no folder.
  explicit Symbolizer(const Catalog& catalog, const std::filesystem::path& sysroot = {});
  ~Symbolizer();

  /// One that has looked at no module yet, but needn't repeat this one's searches for files.
  [[nodiscard]] Symbolizer fresh() const;

  /// The inlined functions at the location, innermost first, and then the function that holds them.
  /// Never empty, and valid for the symbolizer's life.
  std::span<const Symbol> symbols_at(LocationId location);

  /// The function that holds the location, from symbol tables alone, so it costs no debug information.
  /// Its file and line mean nothing. Valid for the symbolizer's life.
  const Symbol& function_at(LocationId location);

  /// The module's variables and vtables, by address. Valid for the symbolizer's life.
  std::span<const DataSymbol> data_symbols(ModuleId module);

  /// Changed or missing files among the modules looked at so far.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct State;
  explicit Symbolizer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace memlog
