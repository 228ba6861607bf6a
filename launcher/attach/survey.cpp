#include "launcher/attach/survey.h"

#include <fmt/format.h>

#include <algorithm>

namespace memlog::launcher {
namespace {

/// Besides the heap's. The C library builds most of the other hooked functions on these, past any table.
constexpr std::string_view hooked_names[] = {
    "mmap",  "munmap",      "mremap", "mprotect", "pkey_mprotect", "shmat",   "shmdt",   // The mapped view.
    "_exit", "_Fork",       "execve", "execveat", "fexecve",       "wait4",   "waitid",  // Processes.
    "close", "close_range", "dup2",   "dup3",     "fcntl",  // The log's descriptor.
    "prctl", "syscall",     "setns",  "mlockall", "sigaction",     "confstr", "pthread_setname_np"};
constexpr std::string_view hooked_for_cpu_samples[] = {"pthread_create", "sigtimedwait"};

/// In the C library these two are one empty function, so their callers' tables are changed instead.
constexpr std::string_view span_functions[] = {"__cyg_profile_func_enter", "__cyg_profile_func_exit"};

}  // namespace

Survey::Survey(const Image& image, Wanted wanted) : image_(image), wanted_(wanted) {
  for (const LoadedModule& module : image.modules) {
    try {
      if (&module != image.tracer() && module.dynamic != image.loader.dynamic) look_into(module);
    } catch (const Obstacle&) {
      image.memory.require_alive();  // Otherwise it has just been unloaded.
    }
  }
}

void Survey::look_into(const LoadedModule& module) {
  const LoadedFile file(image_.tid, image_.memory, module);
  const Range answers = file.section("memlog_answers");
  for (uintptr_t word = answers.start; answers.contains(word) && module.range.contains(word);
       word += sizeof word)
    answers_.push_back(word);
  for (const std::string_view name : span_functions) {
    for (const uintptr_t word : wanted_.spans ? file.references_to(name) : std::vector<uintptr_t>())
      references_.emplace_back(word, name);
  }

  RemoteSymbols exports(image_.memory, module);
  // CPython carries mimalloc, and uses it only on request. The tracer notices if it then maps its heap.
  if (exports.has("Py_Initialize") && !exports.has("malloc")) return;
  const bool is_executable = module.dynamic == image_.first_modules.front().dynamic;
  if (auto found = find_allocator_in(module, std::move(exports), file,
                                     is_executable ? Search::constants_too : Search::symbols))
    allocators_.push_back({module, std::move(*found)});
}

const Survey::Allocator& Survey::programs_malloc() const {
  for (const LoadedModule& module : image_.first_modules) {
    for (const Allocator& allocator : allocators_) {
      if (allocator.module.dynamic == module.dynamic && allocator.found.defines_malloc) return allocator;
    }
  }
  throw Obstacle("its malloc was not found");
}

Hazards Survey::hazards() const {
  const Allocator& allocator = programs_malloc();
  const bool is_executable = allocator.module.dynamic == image_.first_modules.front().dynamic;
  const Range own = allocator.found.code();
  // Without its static functions' names there is no telling where an allocator ends.
  const bool is_bounded =
      is_executable && allocator.found.has_all_symbols && allocator.found.is_self_contained;
  Hazards hazards{
      {image_.loader.code, image_.first_modules.back().code, is_bounded ? own : allocator.module.code},
      {allocator.found.symbols.address("malloc"), allocator.found.symbols.address("calloc")}};
  // An allocator reads the clock while it holds a lock.
  for (const Mapping& mapping : image_.mappings) {
    if (mapping.path == "[vdso]") hazards.code.push_back(mapping.range);
  }
  return hazards;
}

void Survey::plan_rest_of_c_library(ModulePlan& plan, const RemoteTracer& tracer) const {
  plan_exported_hooks(plan, image_.memory, tracer, image_.c_library, hooked_names);
  if (wanted_.cpu_samples)
    plan_exported_hooks(plan, image_.memory, tracer, image_.c_library, hooked_for_cpu_samples);
  const uintptr_t annotations = address_of(tracer.control().annotations);
  for (const uintptr_t word : answers_) plan.words.push_back({word, annotations});
  for (const auto& [word, name] : references_) plan.words.push_back({word, tracer.exports().address(name)});
}

Survey::Plans Survey::plan(const RemoteTracer& tracer) const {
  const Allocator& main = programs_malloc();
  Plans plans{.modules{}, .allocator = main.found.name, .blind_spots{}};
  for (const Allocator& allocator : allocators_) {
    const bool is_executable = allocator.module.dynamic == image_.first_modules.front().dynamic;
    const bool is_c_library = allocator.module.dynamic == image_.first_modules.back().dynamic;
    try {
      ModulePlan plan = plan_allocator(image_.memory, tracer, allocator.module, allocator.found, wanted_);
      if (is_c_library) plan_rest_of_c_library(plan, tracer);
      if (is_executable) plans.allocator = allocator.found.name;
      plans.modules.push_back(std::move(plan));
    } catch (const Obstacle& obstacle) {
      image_.memory.require_alive();
      const std::string reason =
          fmt::format("{} has {} linked in; {}", is_executable ? "the executable" : allocator.module.name(),
                      allocator.found.name, obstacle.what());
      if (is_c_library) throw;
      if (&allocator == &main) throw Obstacle(reason);
      if (!image_.memory.read_up_to(allocator.module.code.start, 1).empty())
        plans.blind_spots.push_back(reason);
    }
  }
  return plans;
}

}  // namespace memlog::launcher
