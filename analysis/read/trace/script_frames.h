// One process's frames that are no address in a module, and what its stacks lack.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <set>
#include <string>

#include "format/scripts.h"
#include "read/findings.h"
#include "read/interner.h"
#include "read/trace/perf_maps.h"

namespace memlog {

class ScriptFrames {
 public:
  /// `process` may be yet to be described.
  ScriptFrames(Interner& interner, PerfMaps& maps, uint32_t serial, const ProcessInfo& process)
      : interner_(interner), maps_(maps), serial_(serial), process_(process) {}

  void define(const format::ScriptFrame& record);
  void note_module(ModuleId module, std::string_view path);
  void note_generated_code() { has_generated_code_ = true; }
  /// A stack is cut short after a frame in this module, which is none for generated code.
  void note_cut(ModuleId module) { cut_in_.insert(module); }

  /// For a frame with format::script_frame_bit.
  LocationId script_location(uint64_t frame);
  /// `map_bytes` is the stream's format::PerfMapSize, if it has had one.
  LocationId generated_location(uint64_t address, std::optional<uint64_t> map_bytes);

  /// Says what its stacks lack, and how to get it.
  void summarize(Findings& findings) const;

 private:
  friend class Handover;

  enum class Runtime : uint8_t { unknown, node, java, dotnet };

  LocationId location_of(const ScriptSymbol& script);
  LocationId placeholder(uint64_t address, std::string_view name);
  [[nodiscard]] std::string runtime_advice() const;

  Interner& interner_;
  PerfMaps& maps_;
  uint32_t serial_;
  const ProcessInfo& process_;
  absl::flat_hash_map<uint64_t, LocationId> defined_;  ///< A word is a hash, so all streams agree on it.
  absl::flat_hash_map<const std::string*, LocationId> named_;
  std::map<ModuleId, std::string> module_names_;
  std::set<ModuleId> cut_in_;
  Runtime runtime_ = Runtime::unknown;
  ModuleId runtime_module_ = ModuleId::none;
  bool has_generated_code_ = false;
  bool has_named_code_ = false;
  bool has_java_interpreter_ = false;
};

}  // namespace memlog
