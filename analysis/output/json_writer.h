// Writes JSON as a stream, placing the commas.
//
//   JsonWriter json(out);
//   json.object([&] {
//     json.field("name", name);
//     json.key("rows").array([&] { for (...) json.value(bytes); });
//   });
#pragma once

#include <concepts>
#include <ostream>
#include <ranges>
#include <string>
#include <string_view>

#include "memlog/analysis/query.h"

namespace memlog {

class JsonWriter {
 public:
  /// The members of the outermost `indented_levels` containers get a line each.
  explicit JsonWriter(std::ostream& out, int indented_levels = 0)
      : out_(out), indented_levels_(indented_levels) {}

  void begin_object() { open('{'); }
  void end_object() { close('}'); }
  void begin_array() { open('['); }
  void end_array() { close(']'); }

  void object(const std::invocable auto& write_members) {
    begin_object();
    write_members();
    end_object();
  }
  void array(const std::invocable auto& write_elements) {
    begin_array();
    write_elements();
    end_array();
  }

  JsonWriter& key(std::string_view name);

  void null() { raw("null"); }
  void value(std::string_view text);
  void value(const char* text) { value(std::string_view(text)); }
  void value(bool truth) { raw(truth ? "true" : "false"); }
  /// Infinities and NaN become null.
  void value(double number);
  /// In milliseconds.
  void value(Duration duration);
  void value(std::integral auto number) { raw(std::to_string(number)); }

  /// An array of plain values, on one line.
  template <std::ranges::range Values>
  requires(!std::convertible_to<const Values&, std::string_view>) void value(const Values& values) {
    const int indented_levels = indented_levels_;
    begin_array();
    indented_levels_ = 0;
    for (const auto& element : values) value(element);
    end_array();
    indented_levels_ = indented_levels;
  }

  void field(std::string_view name, const auto& content) { key(name).value(content); }

  /// A value that is JSON already.
  void raw(std::string_view json);

 private:
  void open(char bracket);
  void close(char bracket);
  void new_line(int depth);

  std::ostream& out_;
  int indented_levels_;
  int depth_ = 0;
  bool container_is_empty_ = true;
  bool after_key_ = false;
};

}  // namespace memlog
