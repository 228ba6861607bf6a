// The coding of a reader's state in a checkpoint. One function lists a structure's members for both
// directions: `carry(archive, a, b, c)` saves them to a Saver, and loads them from a Loader.
#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "read/packed/preface.h"

namespace memlog {

/// From the catalog's ids to a checkpoint's. Several may become one.
struct Renumbering {
  std::vector<ProcessId> processes;
  std::vector<ThreadId> threads;
};

class Saver {
 public:
  static constexpr bool loads = false;

  /// Only if there are ids to save.
  explicit Saver(const Renumbering* numbers = nullptr) : numbers_(numbers) {}

  template <class Number>
  void number(const Number& value) {
    packed::append_varint(bytes_, static_cast<uint64_t>(value));
  }
  void number(const ProcessId& id) { number(index_of(numbers_->processes[index_of(id)])); }
  void number(const ThreadId& id) { number(index_of(numbers_->threads[index_of(id)])); }
  void number(const NameId& id) { number(index_of(names_.emplace_back(id))); }
  void number(const SiteId& id) {
    if (index_of(id) >= sites_.size()) sites_.resize(2 * index_of(id) + 1);
    sites_[index_of(id)] = true;
    number(index_of(id));
  }
  void text(const std::string& value) {
    number(value.size());
    bytes_ += value;
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  /// Those that have been saved.
  [[nodiscard]] const std::vector<NameId>& names() const { return names_; }
  [[nodiscard]] bool has(SiteId site) const {
    return index_of(site) < sites_.size() && sites_[index_of(site)];
  }

 private:
  const Renumbering* numbers_;
  std::string bytes_;
  std::vector<NameId> names_;
  std::vector<bool> sites_;
};

/// Members throw packed::Unreadable.
class Loader {
 public:
  static constexpr bool loads = true;

  Loader(packed::Decompressor& in, const packed::Preface& preface) : in_(in), preface_(preface) {}

  template <class Number>
  void number(Number& value) {
    value = static_cast<Number>(in_.varint());
  }
  void number(ModuleId& id) { id = entry_of(preface_.modules); }
  void number(LocationId& id) { id = entry_of(preface_.locations); }
  void number(StackId& id) { id = entry_of(preface_.stacks); }
  void number(NameId& id) { id = entry_of(preface_.names); }
  void number(SiteId& id) { id = entry_of(preface_.sites); }
  void number(ThreadId& id) { id = entry_of(preface_.threads).id; }
  void number(ProcessId& id) { id = entry_of(preface_.processes).first; }
  void text(std::string& value) { in_.read(value, in_.varint()); }

  [[nodiscard]] const packed::Preface& preface() const { return preface_; }

  template <class Entry>
  const Entry& entry_of(const std::vector<Entry>& table) {
    const uint64_t index = in_.varint();
    if (index >= table.size()) packed::malformed();
    return table[index];
  }

 private:
  packed::Decompressor& in_;
  const packed::Preface& preface_;
};

template <class Archive, class... Values>
void carry(Archive& archive, Values&... values);

/// `carry_entry` is given each entry; when loading, a new one that is then put at the list's end.
template <class Archive, class List, class CarryEntry>
void carry_list(Archive& archive, List& list, CarryEntry carry_entry) {
  uint64_t count = list.size();
  archive.number(count);
  if constexpr (Archive::loads) {
    for (list.clear(); count > 0; --count) {
      typename List::value_type entry{};
      carry_entry(entry);
      list.insert(list.end(), std::move(entry));
    }
  } else {
    for (typename List::value_type entry : list) carry_entry(entry);
  }
}

/// `carry_value` is given each entry's value.
template <class Archive, class Map, class CarryValue>
void carry_map(Archive& archive, Map& map, CarryValue carry_value) {
  using Entry = std::pair<typename Map::key_type, typename Map::mapped_type>;
  std::vector<Entry> entries(map.begin(), map.end());
  carry_list(archive, entries, [&](Entry& entry) {
    carry(archive, entry.first);
    carry_value(entry.second);
  });
  if constexpr (Archive::loads) map = Map(entries.begin(), entries.end());
}

template <class Archive, class Value>
void carry_one(Archive& archive, Value& value) {
  const auto carry_part = [&](auto& part) { carry(archive, part); };
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    archive.number(value);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    archive.text(value);
  } else if constexpr (requires { value.second; }) {
    carry(archive, value.first, value.second);
  } else if constexpr (requires { value.has_value(); }) {
    bool has_value = value.has_value();
    archive.number(has_value);
    if (has_value) carry(archive, value ? *value : value.emplace());
  } else if constexpr (requires { typename Value::mapped_type; }) {
    carry_map(archive, value, carry_part);
  } else {
    carry_list(archive, value, carry_part);
  }
}

template <class Archive, class... Values>
void carry(Archive& archive, Values&... values) {
  (carry_one(archive, values), ...);
}

}  // namespace memlog
