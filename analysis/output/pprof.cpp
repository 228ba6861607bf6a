// pprof's profile.proto, gzipped. The field numbers are those of github.com/google/pprof,
// proto/profile.proto.
#include <fmt/format.h>
#include <fmt/ranges.h>

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <map>
#include <protozero/pbf_builder.hpp>
#include <set>
#include <unordered_map>

#include "base/certainty.h"
#include "base/escape.h"
#include "base/names.h"
#include "output/export_support.h"
#include "output/wording.h"
#include "text/version.h"

namespace memlog {
namespace {

using Field = protozero::pbf_tag_type;
using protozero::pbf_builder;

enum class ProfileField : Field {
  sample_type = 1,
  sample = 2,
  mapping = 3,
  location = 4,
  function = 5,
  string_table = 6,
  time_nanos = 9,
  duration_nanos = 10,
  period_type = 11,
  period = 12,
  comment = 13,
  default_sample_type = 14,
};
enum class ValueTypeField : Field { type = 1, unit = 2 };
enum class SampleField : Field { location_id = 1, value = 2, label = 3 };
enum class LabelField : Field { key = 1, str = 2 };
enum class MappingField : Field {
  id = 1,
  memory_limit = 3,
  filename = 5,
  build_id = 6,
  has_functions = 7,
  has_filenames = 8,
  has_line_numbers = 9,
  has_inline_frames = 10,
};
enum class LocationField : Field { id = 1, mapping_id = 2, address = 3, line = 4 };
enum class LineField : Field { function_id = 1, line = 2 };
enum class FunctionField : Field { id = 1, name = 2, filename = 4 };

uint64_t nanoseconds(Duration duration) { return static_cast<uint64_t>(duration.count()); }

using Label = std::pair<std::string_view, std::string>;

struct ValueType {
  std::string_view type;
  std::string_view unit;
};

/// Writes each string, function, mapping and location as it is first used: protobuf takes fields in any
/// order. protozero allows one open submessage, so every method gets the ids that it needs before it opens
/// its own.
class Profile {
 public:
  Profile(const Report& report, uint64_t start_realtime_ns)
      : report_(report), frame_locations_(report.frames.size()) {
    string_index("");
    add_string_field(ProfileField::comment, fmt::format("memlog {}", text::version));
    for (const std::string& warning : report.warnings) add_string_field(ProfileField::comment, warning);
    for (const Caveat& caveat : caveats_of(report)) add_string_field(ProfileField::comment, caveat.sentence);
    if (has_folded_stacks(report)) add_string_field(ProfileField::comment, folding_note);
    if (start_realtime_ns != 0)
      profile_.add_uint64(ProfileField::time_nanos, start_realtime_ns + nanoseconds(report.from));
    profile_.add_int64(ProfileField::duration_nanos, (report.to - report.from).count());
    // The first mapping is the main program's.
    if (!report.processes.empty() && !report.processes.front().command.empty()) {
      const std::string& program = report.processes.front().command.front();
      mapping_id(program.substr(program.rfind('/') + 1));
    }
  }

  void set_sample_types(const std::vector<ValueType>& types, std::string_view default_type) {
    for (const ValueType& type : types) add_value_type(ProfileField::sample_type, type);
    add_string_field(ProfileField::default_sample_type, default_type);
  }

  void set_period(ValueType type, uint64_t period) {
    add_value_type(ProfileField::period_type, type);
    profile_.add_uint64(ProfileField::period, period);
  }

  /// A stack without frames, as in a Nit log, gets one that is named for its row.
  void add_stack(const StackUsage& stack, std::span<const uint32_t> frames,
                 const std::vector<uint64_t>& values, const std::string& row) {
    std::vector<uint64_t> locations;
    std::vector<Label> labels{{report_.view == View::holders ? "holder" : name_of(report_.by), row}};
    if (stack.folded) labels.emplace_back("folded", folded_functions(stack));
    while (!frames.empty()) {
      size_t size = 1;
      while (size < frames.size() && report_.frames[frames[size - 1]].inlined) ++size;
      locations.push_back(location_id(frames.first(size)));
      frames = frames.subspan(size);
    }
    if (locations.empty()) locations.push_back(named_location_id(row));
    add_sample(locations, values, labels);
  }

  /// `locations` are innermost first.
  void add_sample(const std::vector<uint64_t>& locations, const std::vector<uint64_t>& values,
                  const std::vector<Label>& labels) {
    std::vector<std::pair<int64_t, int64_t>> label_indexes;
    for (const auto& [key, text] : labels) {
      const int64_t key_index = string_index(key);
      label_indexes.emplace_back(key_index, string_index(text));
    }
    pbf_builder<SampleField> sample(profile_, ProfileField::sample);
    sample.add_packed_uint64(SampleField::location_id, locations.begin(), locations.end());
    sample.add_packed_uint64(SampleField::value, values.begin(), values.end());
    for (const auto& [key_index, text_index] : label_indexes) {
      pbf_builder<LabelField> entry(sample, SampleField::label);
      entry.add_int64(LabelField::key, key_index);
      entry.add_int64(LabelField::str, text_index);
    }
  }

  uint64_t named_location_id(const std::string& name) {
    uint64_t& id = named_locations_[name];
    if (id == 0) {
      Frame frame;
      frame.function = name;
      id = add_location({&frame});
    }
    return id;
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  /// A label names them, because a mark in a function's own name would split its sums in two.
  [[nodiscard]] std::string folded_functions(const StackUsage& stack) const {
    std::set<std::string_view> names;
    for (const uint32_t frame : stack.frames) {
      if (report_.frames[frame].folded) names.insert(report_.frames[frame].function);
    }
    return names.empty() ? "yes" : fmt::to_string(fmt::join(names, ", "));
  }

  int64_t string_index(std::string_view text) {
    const auto [entry, is_new] = strings_.try_emplace(std::string(text), strings_.size());
    if (is_new) profile_.add_string(ProfileField::string_table, printable(text));
    return entry->second;
  }

  void add_string_field(ProfileField field, std::string_view text) {
    profile_.add_int64(field, string_index(text));
  }

  void add_value_type(ProfileField field, ValueType type) {
    const int64_t type_index = string_index(type.type);
    const int64_t unit_index = string_index(type.unit);
    pbf_builder<ValueTypeField> message(profile_, field);
    message.add_int64(ValueTypeField::type, type_index);
    message.add_int64(ValueTypeField::unit, unit_index);
  }

  /// Empty if the logs hold several builds of the module.
  [[nodiscard]] std::string build_id_of(const std::string& module) const {
    std::set<std::string> ids;
    for (const ModuleBuild& build : report_.modules) {
      if (build.name == module) ids.insert(build.build_id);
    }
    return ids.size() == 1 ? *ids.begin() : "";
  }

  uint64_t mapping_id(const std::string& module) {
    if (module.empty()) return 0;
    const auto [entry, is_new] = mappings_.try_emplace(module, mappings_.size() + 1);
    if (!is_new) return entry->second;
    const int64_t name_index = string_index(module);
    const int64_t build_id_index = string_index(build_id_of(module));
    pbf_builder<MappingField> mapping(profile_, ProfileField::mapping);
    mapping.add_uint64(MappingField::id, entry->second);
    // Addresses are the file's own, and the range is always the same, so that profiles of two runs merge.
    mapping.add_uint64(MappingField::memory_limit, uint64_t{1} << 48);
    mapping.add_int64(MappingField::filename, name_index);
    mapping.add_int64(MappingField::build_id, build_id_index);
    // Without these, pprof would look for the binary and replace our names.
    for (const MappingField flag : {MappingField::has_functions, MappingField::has_filenames,
                                    MappingField::has_line_numbers, MappingField::has_inline_frames}) {
      mapping.add_bool(flag, true);
    }
    return entry->second;
  }

  uint64_t function_id(const Frame& frame) {
    const std::pair key(string_index(frame.function), string_index(frame.file));
    const auto [entry, is_new] = functions_.try_emplace(key, functions_.size() + 1);
    if (!is_new) return entry->second;
    pbf_builder<FunctionField> function(profile_, ProfileField::function);
    function.add_uint64(FunctionField::id, entry->second);
    function.add_int64(FunctionField::name, key.first);
    function.add_int64(FunctionField::filename, key.second);
    return entry->second;
  }

  /// `frames` are the inlined calls at one address and the function that holds them.
  uint64_t location_id(std::span<const uint32_t> frames) {
    uint64_t& id = frame_locations_[frames.front()];
    if (id == 0) {
      std::vector<const Frame*> lines;
      for (const uint32_t frame : frames) lines.push_back(&report_.frames[frame]);
      id = add_location(lines);
    }
    return id;
  }

  uint64_t add_location(const std::vector<const Frame*>& frames) {
    const uint64_t mapping = mapping_id(frames.front()->module);
    std::vector<uint64_t> functions;
    for (const Frame* frame : frames) functions.push_back(function_id(*frame));

    pbf_builder<LocationField> location(profile_, ProfileField::location);
    location.add_uint64(LocationField::id, ++location_count_);
    location.add_uint64(LocationField::mapping_id, mapping);
    location.add_uint64(LocationField::address, frames.front()->offset);
    for (size_t i = 0; i < frames.size(); ++i) {
      pbf_builder<LineField> line(location, LocationField::line);
      line.add_uint64(LineField::function_id, functions[i]);
      line.add_int64(LineField::line, frames[i]->line);
    }
    return location_count_;
  }

  const Report& report_;
  std::string bytes_;
  pbf_builder<ProfileField> profile_{bytes_};
  std::unordered_map<std::string, int64_t> strings_;
  std::unordered_map<std::string, uint64_t> mappings_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;
  std::vector<uint64_t> frame_locations_;  ///< By the location's innermost frame; 0 until it is written.
  std::unordered_map<std::string, uint64_t> named_locations_;
  uint64_t location_count_ = 0;
};

std::string_view default_type(SortBy sort, std::string_view otherwise) {
  if (sort == SortBy::allocated) return "alloc_space";
  return sort == SortBy::count ? "alloc_objects" : otherwise;
}

// The types and their order are those of Go's own profiles, by which stores recognize a profile's kind.
void add_memory(const Report& report, Profile& profile) {
  const bool tells_lost = report.view == View::leaks && report.reachability;
  std::vector<ValueType> types{{"alloc_objects", "count"},
                               {"alloc_space", "bytes"},
                               {"inuse_objects", "count"},
                               {"inuse_space", "bytes"}};
  if (tells_lost)
    types.insert(types.end(), {{"unreachable_objects", "count"}, {"unreachable_space", "bytes"}});
  if (report.residency)
    types.insert(types.end(),
                 {{"resident_space", "bytes"}, {"untouched_space", "bytes"}, {"pinned_space", "bytes"}});
  profile.set_sample_types(types, default_type(report.sort, "inuse_space"));
  profile.set_period({"space", "bytes"}, std::max<uint64_t>(report.sample_bytes, 1));
  for (const Row& row : report.rows) {
    for (const StackUsage& stack : row.stacks) {
      const Usage& usage = stack.usage;
      std::vector<uint64_t> values{usage.allocations, usage.allocated_bytes, usage.live_blocks,
                                   usage.live_bytes};
      if (tells_lost) values.insert(values.end(), {usage.unreachable.blocks, usage.unreachable.bytes});
      const auto [resident_bytes, untouched_bytes, pinned_bytes] = usage.resident;
      if (report.residency) values.insert(values.end(), {resident_bytes, untouched_bytes, pinned_bytes});
      profile.add_stack(stack, past_wrappers(report, stack), values, row.name);
    }
  }
}

void add_cpu(const Report& report, Profile& profile) {
  const CpuProfile& cpu = report.cpu;
  profile.set_sample_types({{"samples", "count"}, {"cpu", "nanoseconds"}}, "cpu");
  profile.set_period({"cpu", "nanoseconds"}, nanoseconds(cpu.cpu_time) / std::max<uint64_t>(cpu.samples, 1));
  for (const CpuRow& row : cpu.rows) {
    for (const StackUsage& stack : row.stacks) {
      profile.add_stack(stack, stack.frames, {stack.cpu_samples, nanoseconds(stack.cpu_time)}, row.name);
    }
  }
}

void add_spans(const Report& report, Profile& profile) {
  profile.set_sample_types(
      {{"calls", "count"}, {"wall", "nanoseconds"}, {"alloc_objects", "count"}, {"alloc_space", "bytes"}},
      default_type(report.sort, "wall"));
  profile.set_period({"wall", "nanoseconds"}, 1);
  visit_span_paths(report, [&](const SpanRow& span, const std::vector<const SpanRow*>& path) {
    std::vector<uint64_t> locations;
    for (auto step = path.rbegin(); step != path.rend(); ++step) {
      locations.push_back(profile.named_location_id((*step)->name));
    }
    profile.add_sample(locations,
                       {span.calls, nanoseconds(span.self), span.self_allocations, span.self_allocated_bytes},
                       {{"tag", span.path}});
  });
}

void write_gzip(std::string_view bytes, std::ostream& out) {
  constexpr int gzip_window_bits = 16 + MAX_WBITS;
  constexpr int default_memory_level = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window_bits, default_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw Error("zlib has no memory to compress the profile");
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> cleanup(&stream, deflateEnd);
  std::array<char, 1 << 16> buffer{};
  for (int status = Z_OK; status != Z_STREAM_END;) {
    // zlib's sizes have 32 bits, so the input goes in pieces too.
    const size_t offered = std::min(bytes.size(), buffer.size());
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    status = deflate(&stream, offered == bytes.size() ? Z_FINISH : Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) throw Error("zlib could not compress the profile");
    bytes.remove_prefix(offered - stream.avail_in);
    out.write(buffer.data(), static_cast<std::streamsize>(buffer.size() - stream.avail_out));
  }
}

}  // namespace

void write_pprof(const OutputJob& job, std::ostream& out) {
  Profile profile(job.report, job.start_realtime_ns);
  switch (job.report.view) {
    case View::spans: add_spans(job.report, profile); break;
    case View::cpu: add_cpu(job.report, profile); break;
    default: add_memory(job.report, profile);
  }
  write_gzip(profile.bytes(), out);
}

}  // namespace memlog
