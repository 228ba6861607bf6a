// Text without allocation: a buffer of fixed size, and the tracer's one way to speak.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string_view>

namespace memlog::os {

/// Always ends in a zero byte. What doesn't fit is dropped.
template <size_t Capacity>
class Text {
 public:
  Text& clear() { return resize(0); }
  Text& resize(size_t size) {
    size_ = size;
    bytes_[size_] = '\0';
    return *this;
  }

  Text& operator<<(std::string_view text) {
    const size_t size = text.size() < Capacity - size_ ? text.size() : Capacity - size_;
    std::memcpy(bytes_ + size_, text.data(), size);
    return resize(size_ + size);
  }

  Text& operator<<(uint64_t number) {
    char digits[20];
    size_t first = sizeof digits;
    do {
      digits[--first] = static_cast<char>('0' + number % 10);
      number /= 10;
    } while (number != 0);
    return *this << std::string_view(digits + first, sizeof digits - first);
  }

  /// Takes what a system call wrote to data(), or nothing if it failed.
  Text& filled(long size) { return resize(size > 0 ? static_cast<size_t>(size) : 0); }

  char* data() { return bytes_; }
  [[nodiscard]] const char* c_str() const { return bytes_; }
  [[nodiscard]] std::string_view view() const { return {bytes_, size_}; }
  [[nodiscard]] bool is_full() const { return size_ == Capacity; }
  static constexpr size_t capacity = Capacity;

 private:
  size_t size_ = 0;
  char bytes_[Capacity + 1] = {};
};

/// Too large for a small thread's stack.
using Path = Text<4095>;

/// At most `limit` bytes of a C string, cut between UTF-8 characters. Null is empty.
std::string_view bounded(const char* text, size_t limit);

/// Removes the digits at the front of `text`, and one byte after them, and returns their value.
uint64_t take_number(std::string_view& text, unsigned base = 10);

std::string_view file_name_of(std::string_view path);

/// The English for a failed system call's result.
std::string_view error_text(long result);

/// Remembers which file stderr is, so that say() never writes into one that has since taken its number.
void remember_stderr();

/// Writes "memlog: ", the parts and a newline to stderr.
void say(std::initializer_list<std::string_view> parts);

}  // namespace memlog::os
