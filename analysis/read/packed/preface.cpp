#include "read/packed/preface.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <tuple>
#include <type_traits>

#include "format/layout.h"
#include "read/limits.h"

namespace memlog::packed {
namespace {

template <class Value, class Wanted>
concept Is = std::is_same_v<std::remove_const_t<Value>, Wanted>;

/// What is stored after each module.
struct ModuleNotes {
  ModuleProblems problems;
  /// In pieces that are within the limit on lists. None if no snapshot refers to the module.
  std::vector<std::vector<DataSymbol>> data;
};

// The order of each structure's fields, for the encoder and the decoder alike. New fields go last: a
// structure starts with its number of fields, and those that a log lacks keep their defaults.
auto fields_of(Is<PassSummary> auto& v) {
  return std::tie(v.complete, v.lost_events, v.heap_untraced, v.warnings);
}
auto fields_of(Is<Module> auto& v) {
  return std::tie(v.path, v.build_id, v.file_bytes, v.modified_ns, v.is_script, v.functions_key);
}
auto fields_of(Is<Location> auto& v) { return std::tie(v.module, v.address); }
auto fields_of(Is<Site> auto& v) { return std::tie(v.stack, v.tag, v.entry); }
auto fields_of(Is<ThreadInfo> auto& v) { return std::tie(v.process, v.tid, v.name); }
auto fields_of(Is<ProcessInfo> auto& v) {
  return std::tie(v.pid, v.parent_pid, v.forked, v.command, v.allocator, v.ended, v.page_bytes,
                  v.sample_bytes, v.span_globs, v.span_cost, v.counts_instructions, v.cpu_hz, v.pid_namespace,
                  v.signal, v.has_exit_status, v.exit_status, v.attached, v.merged_count);
}
auto fields_of(Is<Symbol> auto& v) {
  return std::tie(v.function, v.signature, v.file, v.line, v.inlined, v.rust, v.language, v.linker_name,
                  v.twins);
}
auto fields_of(Is<LocationSymbols> auto& v) { return std::tie(v.symbols, v.listed); }
auto fields_of(Is<DataSymbol> auto& v) { return std::tie(v.address, v.size_bytes, v.name); }
auto fields_of(Is<ModuleNotes> auto& v) {
  return std::tie(v.problems.with_functions, v.problems.with_lines, v.data);
}

/// Version 1 doesn't store the numbers of fields.
template <class Value>
constexpr size_t fields_in_version_1 = Is<Value, ProcessInfo>                        ? 12
                                       : Is<Value, Symbol>                           ? 6
                                       : Is<Value, PassSummary> || Is<Value, Module> ? 4
                                       : Is<Value, ThreadInfo>                       ? 3
                                                                                     : 2;

template <class Value>
void put(std::string& out, const Value& value) {
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    append_varint(out, static_cast<uint64_t>(value));
  } else if constexpr (Is<Value, Duration>) {
    put(out, value.count());
  } else if constexpr (Is<Value, std::string>) {
    put(out, value.size());
    out += value;
  } else if constexpr (requires { value.size(); }) {
    put(out, value.size());
    for (const auto& element : value) put(out, element);
  } else {
    put(out, std::tuple_size_v<decltype(fields_of(value))>);
    std::apply([&](const auto&... fields) { (put(out, fields), ...); }, fields_of(value));
  }
}

uint64_t get_count(Decompressor& in, uint64_t limit, const char* what) {
  const uint64_t count = in.varint();
  if (count <= limit) return count;
  throw limits::Exceeded("it claims more than the limit of " + std::to_string(limit) + " " + what);
}

template <class Value>
Value get(Decompressor& in) {
  Value value{};
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    value = static_cast<Value>(in.varint());
  } else if constexpr (Is<Value, Duration>) {
    value = Duration(std::min(in.varint(), limits::max_time_ns));
  } else if constexpr (Is<Value, std::string>) {
    in.read(value, get_count(in, limits::max_packed_text_bytes, "bytes in one text"));
  } else if constexpr (requires { value.size(); }) {
    for (uint64_t left = get_count(in, limits::max_packed_list_entries, "entries in one list"); left > 0;
         --left) {
      value.push_back(get<typename Value::value_type>(in));
    }
  } else {
    uint64_t left = in.is_version_1() ? fields_in_version_1<Value> : in.varint();
    const auto get_field = [&]<class Field>(Field& field) {
      if (left == 0) return;
      field = get<Field>(in);
      --left;
    };
    std::apply([&](auto&... fields) { (get_field(fields), ...); }, fields_of(value));
    if (left != 0) throw limits::Exceeded("it was packed by a later memlog: upgrade memlog");
  }
  return value;
}

/// Reads a table, of which `read_entry` is given what has been read so far.
template <class Entry, class ReadEntry>
std::vector<Entry> get_table(Decompressor& in, ReadEntry read_entry) {
  std::vector<Entry> entries;
  for (uint64_t left = get_count(in, limits::max_table_entries, "entries in one table"); left > 0; --left) {
    entries.push_back(read_entry(entries));
  }
  return entries;
}

template <class Entry, class Id>
Entry entry_at(const std::vector<Entry>& entries, Id id) {
  if (index_of(id) >= entries.size()) malformed();
  return entries[index_of(id)];
}

ModuleNotes notes_on(ModuleId module, const EmbeddedSymbols& symbols) {
  ModuleNotes notes{symbols.problems.at(module), {}};
  const auto data = symbols.data.find(module);
  if (data == symbols.data.end()) return notes;
  notes.data.emplace_back();
  for (const DataSymbol& symbol : data->second) {
    if (notes.data.back().size() == limits::max_packed_list_entries) notes.data.emplace_back();
    notes.data.back().push_back(symbol);
  }
  return notes;
}

void embed(ModuleId module, ModuleNotes notes, Interner& interner) {
  interner.embed(module, std::move(notes.problems));
  if (notes.data.empty()) return;
  std::vector<DataSymbol> data;
  for (std::vector<DataSymbol>& piece : notes.data) std::ranges::move(piece, std::back_inserter(data));
  if (!std::ranges::is_sorted(data, {}, &DataSymbol::address)) malformed();
  interner.embed(module, std::move(data));
}

std::vector<LocationId> read_locations(Decompressor& in, Interner& interner, std::vector<ModuleId>& modules) {
  modules = get_table<ModuleId>(in, [&](const auto& /*earlier*/) {
    const ModuleId module = interner.module(get<Module>(in));
    embed(module, get<ModuleNotes>(in), interner);
    return module;
  });
  return get_table<LocationId>(in, [&](const auto& /*earlier*/) {
    const auto stored = get<Location>(in);
    const LocationId location = interner.location({entry_at(modules, stored.module), stored.address});
    auto symbols = get<LocationSymbols>(in);
    if (symbols.symbols.empty()) malformed();
    interner.embed(location, std::move(symbols));
    return location;
  });
}

std::vector<SiteId> read_sites(Decompressor& in, Interner& interner, Preface& preface) {
  struct Stack {
    StackId id = StackId::empty;
    uint32_t path_frames = 0;
    uint32_t kept_frames = 0;
    bool is_caller = true;
  };
  preface.locations = read_locations(in, interner, preface.modules);
  const auto stacks = get_table<Stack>(in, [&](const std::vector<Stack>& earlier) {
    if (earlier.empty()) return Stack{};
    const Stack caller = entry_at(earlier, earlier.size() - in.varint());
    const LocationId location = entry_at(preface.locations, in.varint());
    const uint64_t shape = in.is_version_1() ? 0 : in.varint();
    if (caller.path_frames == format::max_path_frames || shape / 2 > format::max_stack_frames)
      throw limits::too_deep();
    if (!caller.is_caller) malformed();
    const StackNode node{location, caller.id, static_cast<uint16_t>(shape / 2), shape % 2 != 0};
    const uint32_t path_frames = caller.path_frames + 1;
    return Stack{interner.stack(node), path_frames, node.kept_frames != 0 ? node.kept_frames : path_frames,
                 shape == 0};
  });
  for (const Stack& stack : stacks) preface.stacks.push_back(stack.id);
  const auto& names = preface.names =
      get_table<NameId>(in, [&](const auto& /*earlier*/) { return interner.name(get<std::string>(in)); });
  return get_table<SiteId>(in, [&](const auto& /*earlier*/) {
    const auto site = get<Site>(in);
    const Stack stack = entry_at(stacks, site.stack);
    if (stack.kept_frames > format::max_stack_frames) throw limits::too_deep();
    return interner.site({stack.id, entry_at(names, site.tag), entry_at(names, site.entry)});
  });
}

}  // namespace

std::string encode_preface(const PassSummary& summary, const Catalog& catalog,
                           const EmbeddedSymbols& symbols) {
  std::string out;
  put(out, summary);
  put(out, catalog.modules.size());
  for (size_t i = 0; i < catalog.modules.size(); ++i) {
    put(out, catalog.modules[static_cast<ModuleId>(i)]);
    put(out, notes_on(static_cast<ModuleId>(i), symbols));
  }
  put(out, catalog.locations.size());
  for (size_t i = 0; i < catalog.locations.size(); ++i) {
    put(out, catalog.locations[static_cast<LocationId>(i)]);
    put(out, symbols.locations.at(static_cast<LocationId>(i)));
  }
  put(out, catalog.stacks.size());
  for (size_t i = 1; i < catalog.stacks.size(); ++i) {
    const StackNode& node = catalog.stacks[static_cast<StackId>(i)];
    put(out, i - index_of(node.caller));  // Mostly 1.
    put(out, node.location);
    put(out, 2 * node.kept_frames + (node.folded ? 1 : 0));
  }
  put(out, catalog.names);
  put(out, catalog.sites);
  put(out, catalog.processes);
  put(out, catalog.threads);
  return out;
}

Preface read_preface(Decompressor& in, Interner& interner, const void* owner) {
  Preface preface;
  preface.summary = get<PassSummary>(in);
  preface.sites = read_sites(in, interner, preface);
  const auto processes = get_table<ProcessId>(in, [&](const auto& earlier) {
    const auto info = get<ProcessInfo>(in);
    if (info.ended > Ending::detached || !std::has_single_bit(info.page_bytes)) malformed();
    if (info.sample_bytes > limits::max_size_bytes) throw limits::too_large();
    const ProcessId process = interner.process(owner, earlier.size());
    interner.describe(process, info);
    preface.processes.emplace_back(process, info);
    return process;
  });
  preface.threads = get_table<Preface::Thread>(in, [&](const auto& earlier) {
    auto info = get<ThreadInfo>(in);
    const size_t stored_process = index_of(info.process);
    info.process = entry_at(processes, stored_process);
    const ThreadId thread = interner.thread(info.process, earlier.size());
    interner.describe(thread, info);
    return Preface::Thread{thread, info.process, stored_process};
  });
  return preface;
}

}  // namespace memlog::packed
