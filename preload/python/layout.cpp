#include "python/layout.h"

#include <algorithm>

namespace memlog::python {
namespace {

constexpr Layout python_3_10{
    .chain = Chain::frame_objects,
    .finalizing = 16,
    .thread = {.id = 176, .cframe = 48, .frame = 24, .previous_cframe = 8},
    .frame = {.size_bytes = 104, .previous = 24, .code = 32, .instruction = 96},
    .code = {.file = 104, .name = 112, .lines = 120, .first_line = 40, .instructions = 128},
    .string = {.ascii_bytes = 48, .compact_bytes = 72}};

constexpr Layout python_3_11{
    .chain = Chain::marked_frames,
    .finalizing = 24,
    .thread = {.id = 152, .cframe = 56, .frame = 8, .previous_cframe = 16},
    .frame = {.size_bytes = 70, .previous = 48, .code = 32, .instruction = 56, .owner = 69, .is_entry = 68},
    .code = {.file = 112,
             .name = 128,
             .lines = 136,
             .first_line = 72,
             .first_traceable = 168,
             .instructions = 184},
    .string = {.ascii_bytes = 48, .compact_bytes = 72}};

constexpr Layout python_3_12{
    .finalizing = 24,
    .thread = {.cframe = 56, .frame = 0},
    .frame = {.size_bytes = 71, .previous = 8, .code = 0, .instruction = 56, .owner = 70},
    .code = {.file = 112,
             .name = 128,
             .lines = 136,
             .first_line = 68,
             .first_traceable = 176,
             .instructions = 192},
    .string = {.ascii_bytes = 40, .compact_bytes = 56}};

/// The table has a section for each structure: its size, and then some offsets. Every version has added
/// sections, and fields at their ends, and the table doesn't say where one starts. So each is known by its
/// order and by what has always been true of its first fields.
class Sections {
 public:
  explicit Sections(std::span<const uint64_t> words) : words_(words) {}

  /// The next one that `fits`, or null, as are all after it.
  template <class Fits>
  const uint64_t* next(Fits fits) {
    constexpr size_t longest = 11;
    constexpr uint64_t largest_bytes = 1 << 16;
    for (; words_.size() >= longest; words_ = words_.subspan(1)) {
      const uint64_t* section = words_.data();
      if (section[0] > largest_bytes || !fits(section)) continue;
      words_ = words_.subspan(3);
      return section;
    }
    return nullptr;
  }

 private:
  std::span<const uint64_t> words_;
};

}  // namespace

std::optional<Layout> fixed_layout(unsigned minor) {
  if (minor < 10 || minor > 12) return std::nullopt;
  return minor == 10 ? python_3_10 : minor == 11 ? python_3_11 : python_3_12;
}

std::optional<Layout> published_layout(std::span<const uint64_t> runtime) {
  constexpr uint64_t cookie = 0x7970'6775'6265'6478;  // "xdebugpy"
  constexpr size_t most_words = 512;
  if (runtime.size() < 8 || runtime[0] != cookie || runtime[4] / 8 >= runtime.size()) return std::nullopt;
  const bool is_free_threaded = runtime[2] != 0;
  const bool has_copies = is_free_threaded && runtime[1] >> 16 >= 0x030e;
  const uint32_t header = is_free_threaded ? 32 : 16;

  using Section = const uint64_t*;
  Sections sections(runtime.first(std::min(runtime.size(), most_words)));
  // prev, next, interp, current_frame
  const Section thread =
      sections.next([](Section s) { return s[1] == 0 && s[2] == 8 && s[3] == 16 && s[4] < s[0]; });
  // previous, executable, instr_ptr, localsplus, owner, stackpointer, tlbc_index
  const Section frame = sections.next([=](Section s) {
    return s[1] == 8 && s[2] == 0 && s[3] + 8 <= s[5] && s[5] < s[4] && s[4] < s[0] &&
           (!has_copies || s[7] + 4 <= s[5]);
  });
  // filename, name, qualname, linetable, firstlineno, three others, co_code_adaptive, co_tlbc
  const Section code = sections.next([=](Section s) {
    return s[2] == s[1] + 8 && s[3] == s[1] + 16 && s[4] == s[1] + 24 && s[5] < s[4] && s[4] + 24 < s[9] &&
           s[9] < s[0] && (!has_copies || s[10] + 8 == s[9]);
  });
  // These two only confirm what never moved: ob_type; and a bytes object's ob_size and ob_sval.
  sections.next([=](Section s) { return s[0] == header && s[1] == header - 8; });
  sections.next([=](Section s) { return s[0] == header + 24 && s[1] == header && s[2] == header + 16; });
  // state, length, asciiobject_size
  const Section string = sections.next(
      [=](Section s) { return s[1] == header + 16 && s[2] == header && s[1] < s[3] && s[3] < s[0]; });
  if (string == nullptr) return std::nullopt;

  const auto at = [](uint64_t offset) { return static_cast<uint32_t>(offset); };
  return Layout{.header_bytes = header,
                .finalizing = at(runtime[4]),
                .thread = {.frame = at(thread[4])},
                .frame = {.size_bytes = at(frame[5] + 1),
                          .previous = at(frame[1]),
                          .code = at(frame[2]),
                          .instruction = at(frame[3]),
                          .owner = at(frame[5]),
                          .copy_index = has_copies ? at(frame[7]) : 0},
                .code = {.file = at(code[1]),
                         .name = at(code[3]),
                         .lines = at(code[4]),
                         .first_line = at(code[5]),
                         // Unpublished. Only co_extra and co_tlbc lie between it and the instructions.
                         .first_traceable = at(code[9] - (has_copies ? 24 : 16)),
                         .instructions = at(code[9]),
                         .copies = has_copies ? at(code[10]) : 0},
                .string = {.ascii_bytes = at(string[3]),
                           .compact_bytes = at(string[3] + 16),
                           .kind_shift = has_copies ? 8U : 2U}};
}

}  // namespace memlog::python
