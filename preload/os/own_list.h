// A list in the tracer's own memory, for work that can't call malloc.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "os/memory.h"

namespace memlog::os {

template <class Value>
class OwnList {
  static_assert(std::is_trivially_copyable_v<Value>);

 public:
  OwnList() = default;
  OwnList(const OwnList&) = delete;
  OwnList& operator=(const OwnList&) = delete;
  ~OwnList() { unmap_private(values_, capacity_ * sizeof(Value)); }

  /// False if there is no memory.
  bool reserve(size_t count) {
    if (count <= capacity_) return true;
    auto* grown = static_cast<Value*>(map_private(count * sizeof(Value)));
    if (grown == nullptr) {
      has_overflowed_ = true;
      return false;
    }
    std::copy_n(values_, size_, grown);
    unmap_private(values_, capacity_ * sizeof(Value));
    values_ = grown;
    capacity_ = count;
    return true;
  }

  /// Without memory the value is dropped, which has_overflowed then tells.
  void add(const Value& value) {
    if (size_ < capacity_ || reserve(std::max(2 * capacity_, 4096 / sizeof(Value)))) values_[size_++] = value;
  }
  void clear() { size_ = 0; }

  [[nodiscard]] bool has_overflowed() const { return has_overflowed_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] Value* begin() const { return values_; }
  [[nodiscard]] Value* end() const { return values_ + size_; }

 private:
  Value* values_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace memlog::os
