#include "output/json_writer.h"

#include <fmt/format.h>

#include <cmath>

#include "base/escape.h"
#include "base/units.h"

namespace memlog {

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_ << (depth_ <= indented_levels_ ? ": " : ":");
  after_key_ = true;
  return *this;
}

void JsonWriter::value(std::string_view text) { raw(json_string(text)); }

void JsonWriter::value(double number) { raw(std::isfinite(number) ? fmt::format("{}", number) : "null"); }

void JsonWriter::value(Duration duration) { value(to_milliseconds(duration)); }

void JsonWriter::raw(std::string_view json) {
  if (!after_key_ && depth_ > 0) {
    if (!container_is_empty_) out_.put(',');
    if (depth_ <= indented_levels_) new_line(depth_);
  }
  out_ << json;
  after_key_ = false;
  container_is_empty_ = false;
}

void JsonWriter::open(char bracket) {
  raw({&bracket, 1});
  ++depth_;
  container_is_empty_ = true;
}

void JsonWriter::close(char bracket) {
  if (!container_is_empty_ && depth_ <= indented_levels_) new_line(depth_ - 1);
  out_.put(bracket);
  --depth_;
  container_is_empty_ = false;
}

void JsonWriter::new_line(int depth) { out_ << '\n' << std::string(2 * static_cast<size_t>(depth), ' '); }

}  // namespace memlog
