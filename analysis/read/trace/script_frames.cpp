#include "read/trace/script_frames.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace memlog {

void ScriptFrames::define(const format::ScriptFrame& record) {
  if (defined_.contains(record.frame)) return;
  ScriptSymbol script{std::string(record.file.empty() ? "[script]" : record.file), {}};
  script.symbol.function = script.symbol.signature =
      record.function.empty() ? "(anonymous)" : record.function;
  script.symbol.file = record.file;
  script.symbol.line = static_cast<uint32_t>(record.line);
  script.symbol.language =
      record.language == static_cast<uint64_t>(format::ScriptLanguage::python) ? "python" : "generated";
  defined_.emplace(record.frame, location_of(script));
}

void ScriptFrames::note_module(ModuleId module, std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  module_names_.try_emplace(module, name);
  const Runtime runtime = name == "libjvm.so"       ? Runtime::java
                          : name == "libcoreclr.so" ? Runtime::dotnet
                          : name == "node" || name == "nodejs" || name.starts_with("libnode.so")
                              ? Runtime::node
                              : Runtime::unknown;
  // Where `node` is only a stub, V8 is in the library.
  if (runtime == Runtime::unknown || (runtime_ == runtime && !name.starts_with("lib"))) return;
  runtime_ = runtime;
  runtime_module_ = module;
}

/// The address is the same in every log, so that a report of several has one location for the line.
LocationId ScriptFrames::location_of(const ScriptSymbol& script) {
  memlog::Module file;
  file.path = script.module;
  file.is_script = true;
  const ModuleId module = interner_.module(file);
  const std::string& name = script.symbol.signature;
  uint64_t hash = script.symbol.line;
  for (const char byte : name)
    hash = std::rotl((hash ^ static_cast<uint8_t>(byte)) * 0x9e37'79b9'7f4a'7c15ULL, 29);
  const LocationId location = interner_.location({module, hash});
  interner_.embed(module, ModuleProblems{});
  interner_.embed(location, LocationSymbols{{script.symbol}, {}});
  return location;
}

LocationId ScriptFrames::placeholder(uint64_t address, std::string_view name) {
  Symbol symbol;
  symbol.function = name;
  const LocationId location = interner_.location({ModuleId::none, address});
  interner_.embed(ModuleId::none, ModuleProblems{});
  interner_.embed(location, LocationSymbols{{symbol}, {}});
  return location;
}

LocationId ScriptFrames::script_location(uint64_t frame) {
  if (const auto known = defined_.find(frame); known != defined_.end()) return known->second;
  if (frame == format::cut_short_frame) return defined_[frame] = placeholder(0, "[no unwind tables]");
  return placeholder(1, "?");  // Its definition was in a chunk that is lost.
}

LocationId ScriptFrames::generated_location(uint64_t address, std::optional<uint64_t> map_bytes) {
  const std::string* name = map_bytes ? maps_.name_at(serial_, process_, address, *map_bytes) : nullptr;
  if (name == nullptr) return interner_.location({ModuleId::none, address});
  has_named_code_ = true;
  has_java_interpreter_ |= *name == "Interpreter";
  if (const auto known = named_.find(name); known != named_.end()) return known->second;
  return named_[name] = location_of(parse_perf_name(*name));
}

std::string ScriptFrames::runtime_advice() const {
  const auto has_flag = [&](std::string_view flag) {
    return std::ranges::any_of(process_.command, [&](std::string word) {
      std::ranges::replace(word, '_', '-');
      return word.starts_with(flag);
    });
  };
  const bool is_cut = cut_in_.contains(ModuleId::none);
  const bool is_unnamed = has_generated_code_ && !has_named_code_;
  const std::string_view lack =
      is_cut ? "some stacks end in generated code" : "its generated code has no names";
  switch (runtime_) {
    case Runtime::node:
      if (is_unnamed)
        return fmt::format(
            "{}; for JavaScript's functions, run node with --perf-basic-prof "
            "--interpreted-frames-native-stack",
            lack);
      if (!has_named_code_ || !has_flag("--perf-basic-prof") || has_flag("--interpreted-frames-native-stack"))
        return {};
      return "its stacks lack the JavaScript functions that weren't compiled; add "
             "--interpreted-frames-native-stack";
    case Runtime::java: {
      const bool needs_pointer = is_cut && !has_flag("-XX:+PreserveFramePointer");
      if (needs_pointer || is_unnamed) {
        return fmt::format("{}; for Java's methods, run java with {}{}",
                           needs_pointer ? lack : "its generated code has no names",
                           has_flag("-XX:+PreserveFramePointer") ? "" : "-XX:+PreserveFramePointer ",
                           "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
      }
      return has_java_interpreter_ && !has_flag("-Xcomp")
                 ? "Java methods that weren't compiled are all named Interpreter; -Xcomp has them compiled"
                 : "";
    }
    case Runtime::dotnet:
      return is_unnamed ? fmt::format("{}; for .NET's methods, set DOTNET_PerfMapEnabled=1", lack) : "";
    case Runtime::unknown: break;
  }
  return is_cut ? "some stacks end in generated code, which has neither unwind tables nor frame pointers"
                : "";
}

void ScriptFrames::summarize(Findings& findings) const {
  const auto say = [&](const std::string& text) {
    findings.warn_of_process(Findings::Severity::note, text, process_);
  };
  if (const std::string advice = runtime_advice(); !advice.empty()) say(advice);
  for (const ModuleId module : cut_in_) {
    // A runtime's own stubs are part of its generated code, and nobody would rebuild it for them.
    if (module == ModuleId::none || module == runtime_module_) continue;
    say(
        fmt::format("some stacks are cut short in {}, for want of unwind tables; build it with "
                    "-fasynchronous-unwind-tables or "
                    "-fno-omit-frame-pointer",
                    module_names_.at(module)));
  }
}

}  // namespace memlog
