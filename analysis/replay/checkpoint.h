// The coding of a saved live heap: whole numbers, one after another.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "format/varint.h"
#include "memlog/analysis/error.h"

namespace memlog {

class CheckpointWriter {
 public:
  template <class... Numbers>
  void put(Numbers... numbers) {
    (put_one(static_cast<uint64_t>(numbers)), ...);
  }

  [[nodiscard]] std::string bytes() && { return std::move(bytes_); }

 private:
  void put_one(uint64_t number) {
    uint8_t coded[format::max_varint_bytes];
    bytes_.append(coded, format::put_varint(coded, number));
  }

  std::string bytes_;
};

/// Members throw Error.
class CheckpointReader {
 public:
  explicit CheckpointReader(std::string_view bytes)
      : at_(reinterpret_cast<const uint8_t*>(bytes.data())), end_(at_ + bytes.size()) {}

  template <class Number = uint64_t>
  Number get() {
    uint64_t number = 0;
    at_ = format::get_varint(at_, end_, number);
    require(at_ != nullptr);
    return static_cast<Number>(number);
  }

  template <class Number = uint64_t>
  Number get_below(uint64_t limit) {
    const uint64_t number = get();
    require(number < limit);
    return static_cast<Number>(number);
  }

  [[nodiscard]] bool is_at_end() const { return at_ == end_; }

  static void require(bool holds) {
    if (!holds) throw Error("the checkpoint is damaged, or belongs to other logs");
  }

 private:
  const uint8_t* at_;
  const uint8_t* end_;
};

}  // namespace memlog
