// Bytes for the general records: integers are varints, and text is a varint length and then its bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "format/varint.h"

namespace memlog::format {
namespace field {

inline size_t bytes(uint64_t value) { return varint_bytes(value); }
inline size_t bytes(std::string_view text) { return varint_bytes(text.size()) + text.size(); }

inline uint8_t* put(uint8_t* out, uint64_t value) { return put_varint(out, value); }
inline uint8_t* put(uint8_t* out, std::string_view text) {
  out = put_varint(out, text.size());
  if (!text.empty()) std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

inline const uint8_t* get(const uint8_t* in, const uint8_t* end, uint64_t& value) {
  return get_varint(in, end, value);
}
inline const uint8_t* get(const uint8_t* in, const uint8_t* end, std::string_view& text) {
  uint64_t size = 0;
  in = get_varint(in, end, size);
  if (in == nullptr || size > static_cast<uint64_t>(end - in)) return nullptr;
  text = {reinterpret_cast<const char*>(in), size};
  return in + size;
}

}  // namespace field

template <class Record>
size_t body_bytes(const Record& record) {
  return record.visit([](const auto&... fields) { return (size_t{0} + ... + field::bytes(fields)); });
}

/// The whole record's size, with its kind byte and its length.
constexpr size_t record_bytes(size_t body_size_bytes) {
  return 1 + varint_bytes(body_size_bytes) + body_size_bytes;
}

/// Writes everything that follows the kind byte, and returns the record's end.
template <class Record>
uint8_t* put_body(uint8_t* out, const Record& record, size_t body_size_bytes) {
  out = put_varint(out, body_size_bytes);
  record.visit([&](const auto&... fields) { ((out = field::put(out, fields)), ...); });
  return out;
}

/// Whether a record has only integers, and so few that its length is one byte whatever their values.
template <class Record>
inline constexpr bool is_small = sizeof(Record) <= 12 * sizeof(uint64_t) &&
                                 decltype(Record{}.visit([]<class... Fields>(const Fields&...) {
                                   return std::bool_constant<(std::is_integral_v<Fields> && ...)>{};
                                 }))::value;

template <class Record>
inline constexpr size_t small_record_room_bytes = 2 + sizeof(Record) / sizeof(uint64_t) * max_varint_bytes;

/// put_body for a small record, which needn't be measured first.
template <class Record>
uint8_t* put_small_body(uint8_t* out, const Record& record) {
  uint8_t* end = out + 1;
  record.visit([&](const auto&... fields) { ((end = put_varint(end, fields)), ...); });
  *out = static_cast<uint8_t>(end - out - 1);
  return end;
}

/// Reads the fields in [in, end), whose text stays where it is. False if one is malformed.
template <class Record>
bool get_body(const uint8_t* in, const uint8_t* end, Record& record) {
  record = {};
  return record.visit(
      [&](auto&... fields) { return (... && (in == end || (in = field::get(in, end, fields)) != nullptr)); });
}

}  // namespace memlog::format
