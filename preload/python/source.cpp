#include "python/source.h"

#include <algorithm>
#include <iterator>

namespace memlog::python {
namespace {

constexpr uintptr_t instruction_bytes = 2;

/// A byte of a file's name that isn't UTF-8 is kept by Python as a lone surrogate.
void append_character(os::Path& text, uint32_t character) {
  const bool is_byte = character < 0x80 || (character >= 0xdc80 && character <= 0xdcff);
  const unsigned more = is_byte ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  char bytes[4] = {static_cast<char>(is_byte ? character : 0xff80U >> more | character >> (6 * more))};
  for (unsigned i = 1; i <= more; ++i)
    bytes[i] = static_cast<char>(0x80 | (character >> (6 * (more - i)) & 0x3f));
  if (text.view().size() + more < os::Path::capacity) text << std::string_view(bytes, more + 1);
}

bool read_string(const Layout& layout, Objects objects, uintptr_t string, os::Path& text) {
  if (!objects.can_read(string, layout.string.ascii_bytes)) return false;
  const uint32_t state =
      Objects::load<uint32_t>(string + layout.header_bytes + 16) >> layout.string.kind_shift;
  const uint32_t character_bytes = state & 7;
  const bool is_compact = (state & 8) != 0;
  const bool is_ascii = (state & 16) != 0;
  const size_t length = std::min(Objects::load<size_t>(string + layout.header_bytes), os::Path::capacity);
  const uintptr_t characters = !is_compact ? objects.pointer_at(string + layout.string.compact_bytes)
                               : is_ascii  ? string + layout.string.ascii_bytes
                                           : string + layout.string.compact_bytes;
  if ((character_bytes != 1 && character_bytes != 2 && character_bytes != 4) ||
      !objects.can_read_all(characters, length * character_bytes))
    return false;
  text.clear();
  if (is_ascii) text << std::string_view(reinterpret_cast<const char*>(characters), length);
  for (size_t i = 0; i < length && !is_ascii; ++i) {
    const uintptr_t at = characters + i * character_bytes;
    append_character(text, character_bytes == 1   ? Objects::load<uint8_t>(at)
                           : character_bytes == 2 ? Objects::load<uint16_t>(at)
                                                  : Objects::load<uint32_t>(at));
  }
  return true;
}

/// Negative before the first.
int64_t instruction_of(const Layout& layout, Objects objects, const Frame& frame) {
  if (layout.chain == Chain::frame_objects) return static_cast<int32_t>(frame.instruction);
  uintptr_t first = frame.code_object() + layout.code.instructions;
  if (layout.frame.copy_index != 0) {
    // The copies' addresses follow their count.
    const uintptr_t copies = Objects::load<uintptr_t>(frame.code_object() + layout.code.copies);
    const uintptr_t index = Objects::load<uint32_t>(frame.address + layout.frame.copy_index);
    first = objects.pointer_at(copies + (1 + index) * sizeof(uintptr_t));
  }
  return static_cast<int64_t>(frame.instruction - first) / static_cast<int64_t>(instruction_bytes);
}

}  // namespace

SourceReader::Result SourceReader::read(const Interpreter& python, Objects objects, const Frame& frame) {
  const Layout& layout = python.layout;
  if (!objects.can_read(frame.code_object(), layout.code.instructions) ||
      Objects::load<uintptr_t>(frame.code_object() + layout.header_bytes - sizeof(uintptr_t)) !=
          python.code_type)
    return Result::unreadable;

  const int64_t instruction = instruction_of(layout, objects, frame);
  if (layout.chain != Chain::frame_objects) {
    constexpr uint8_t generator = 1;
    if (instruction < Objects::load<int32_t>(frame.code_object() + layout.code.first_traceable) &&
        Objects::load<uint8_t>(frame.address + layout.frame.owner) != generator)
      return Result::not_begun;
  }
  line_ = Objects::load<uint32_t>(frame.code_object() + layout.code.first_line);
  const bool is_read =
      read_string(layout, objects, Objects::load<uintptr_t>(frame.code_object() + layout.code.name),
                  function_) &&
      read_string(layout, objects, Objects::load<uintptr_t>(frame.code_object() + layout.code.file), file_) &&
      (instruction < 0 ||
       find_line(python, objects, frame.code_object(), static_cast<uint64_t>(instruction)));
  return is_read ? Result::found : Result::unreadable;
}

bool SourceReader::find_line(const Interpreter& python, Objects objects, uintptr_t code,
                             uint64_t instruction) {
  constexpr size_t longest_table_bytes = 1 << 30;
  const Layout& layout = python.layout;
  const auto table = Objects::load<uintptr_t>(code + layout.code.lines);
  const size_t size_bytes = objects.pointer_at(table + layout.header_bytes);
  const uintptr_t bytes = table + layout.header_bytes + 16;
  if (size_bytes > longest_table_bytes || !objects.can_read_all(bytes, size_bytes)) return false;

  Search& search = searches_[(code * 0x9e37'79b9'7f4a'7c15ULL >> 32) % std::size(searches_)];
  if (search.code != code || search.life != python.deaths->before(code))
    search = {code, python.deaths->before(code), {}};
  line_ = search.cursor.line_of(instruction, {reinterpret_cast<const uint8_t*>(bytes), size_bytes},
                                static_cast<int32_t>(line_), layout.chain != Chain::frame_objects);
  return true;
}

}  // namespace memlog::python
