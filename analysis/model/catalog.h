// What events refer to: modules, stacks, tags, threads and processes, each stored once for all the logs.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "memlog/analysis/report.h"

namespace memlog {

// Ids are dense indexes into the catalog's tables.
enum class ModuleId : uint32_t { none = 0 };
enum class LocationId : uint32_t {};
enum class StackId : uint32_t { empty = 0 };
enum class NameId : uint32_t { none = 0 };
enum class SiteId : uint32_t { unknown = 0 };
enum class ThreadId : uint32_t {};
enum class ProcessId : uint32_t {};

template <class Id>
constexpr size_t index_of(Id id) {
  return static_cast<size_t>(id);
}

/// A vector that only its own kind of id can index.
template <class Id, class Value>
class Table {
 public:
  Table() = default;
  /// Starts with the entry that id 0 stands for.
  explicit Table(Value first) { add(std::move(first)); }

  Id add(Value value) {
    values_.push_back(std::move(value));
    return static_cast<Id>(values_.size() - 1);
  }
  Value& operator[](Id id) { return values_[index_of(id)]; }
  const Value& operator[](Id id) const { return values_[index_of(id)]; }
  [[nodiscard]] size_t size() const { return values_.size(); }
  [[nodiscard]] auto begin() const { return values_.begin(); }
  [[nodiscard]] auto end() const { return values_.end(); }

 private:
  std::vector<Value> values_;
};

/// An ELF file as it was during the run.
struct Module {
  std::string path;
  std::string build_id;  ///< Raw bytes; empty if it has none.
  uint64_t file_bytes = 0;
  uint64_t modified_ns = 0;
  uint64_t functions_key = 0;  ///< Of its EmbeddedSymbols::functions, or 0.
  /// No ELF file, but a script or a part of a perf map. EmbeddedSymbols names all of its locations, whose
  /// addresses only tell them apart.
  bool is_script = false;
};

/// An address within a call instruction (the return address less one), as the ELF file numbers it.
/// Without a module it is the run-time address.
struct Location {
  ModuleId module = ModuleId::none;
  uint64_t address = 0;
};

/// Stacks form a tree: a stack is its innermost location and the stack of its caller.
struct StackNode {
  LocationId location{};
  StackId caller = StackId::empty;
  // A node that sets either of these shows its callers in another way, and is never a caller itself.
  uint16_t kept_frames = 0;  ///< If not 0, only this many frames count, and those beyond may be untrue.
  bool folded = false;       ///< It stands for all the stacks that differ from it only in repeated frames.
};

/// Everything that decides an allocation's tag.
struct Site {
  StackId stack = StackId::empty;
  NameId tag = NameId::none;    ///< A pool tag, a Nit log's tag or a scope path.
  NameId entry = NameId::none;  ///< The allocation function that was called, if the log says.
};

struct ThreadInfo {
  ProcessId process{};
  uint32_t tid = 0;
  std::string name;  ///< The last that it was seen to have.
};

struct ProcessInfo {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  bool forked = false;
  std::vector<std::string> command;
  std::string allocator;
  Ending ended = Ending::unknown;  ///< Final once a pass has ended.
  uint32_t page_bytes = 4096;
  uint64_t sample_bytes = 0;
  std::string span_globs;
  Duration span_cost{};
  bool counts_instructions = false;
  uint32_t cpu_hz = 0;
  uint32_t pid_namespace = 0;  ///< What `pid` and `parent_pid` belong to; 0 if unknown.
  uint8_t signal = 0;          ///< The one that is known to have ended it.
  bool has_exit_status = false;
  uint8_t exit_status = 0;
  bool attached =
      false;  ///< Tracing began after its start, or after that of the process that it is a fork of.
  uint64_t merged_count = 0;  ///< If not 0, it stands for this many that ended in a folded past.
};

/// One function that a location lies in.
struct Symbol {
  std::string function;   ///< Demangled, without return type or parameters; `module+0xSTART` if unnamed.
  std::string signature;  ///< Demangled in full, template arguments included; empty if unnamed.
  std::string file;
  uint32_t line = 0;
  bool inlined = false;
  bool rust = false;  ///< `core::` and `alloc::` are Rust's library, but in C++ they are anyone's.
  /// Only for D, Ada and OCaml, whose rules and baselines may be written in the linker's names.
  std::string linker_name{};
  /// The other functions that have the same code, because the linker or the compiler folded them together.
  std::vector<std::string> twins{};
  std::string language{};  ///< As Frame::language.
};

/// All that a packed log's maker could say of a location.
struct LocationSymbols {
  std::vector<Symbol> symbols;  ///< Innermost first; never empty.
  std::vector<Symbol> listed;   ///< What the symbol table alone says, if that isn't the last of `symbols`.
};

/// A variable or a vtable, at an address as its ELF file numbers it.
struct DataSymbol {
  uint64_t address = 0;
  uint64_t size_bytes = 0;
  std::string name;  ///< The linker's.
};

/// From a symbol table that the tracer copied into the log, as its file might not last.
struct LoggedFunction {
  uint64_t address = 0;
  uint64_t size_bytes = 0;
  bool local = false;
  std::string name;  ///< The linker's.
};

/// The warnings that looking into a module gave a packed log's maker.
struct ModuleProblems {
  std::vector<std::string> with_functions;
  std::vector<std::string> with_lines;
};

/// What packed logs bring, to be used instead of the modules' files. Entries never change or move.
struct EmbeddedSymbols {
  std::unordered_map<LocationId, LocationSymbols> locations;
  std::unordered_map<ModuleId, ModuleProblems> problems;
  /// By address, and only those that snapshots refer to.
  std::unordered_map<ModuleId, std::vector<DataSymbol>> data;
  /// What traces bring, by Module::functions_key. A list may grow.
  std::unordered_map<uint64_t, std::vector<LoggedFunction>> functions{};
};

struct HeapSnapshot;

/// Grows during the first pass, between batches. Ids mean the same in every pass.
struct Catalog {
  Table<ModuleId, Module> modules{Module{}};
  Table<LocationId, Location> locations;
  Table<StackId, StackNode> stacks{StackNode{}};
  Table<NameId, std::string> names{std::string{}};
  Table<SiteId, Site> sites{Site{}};
  Table<ThreadId, ThreadInfo> threads;
  Table<ProcessId, ProcessInfo> processes;
  EmbeddedSymbols embedded;
  /// That of the present batch, in every pass. Snapshots are large, so it is null in other batches.
  std::shared_ptr<const HeapSnapshot> latest_snapshot;
};

}  // namespace memlog
