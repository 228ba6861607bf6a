// Everything in a running process's modules that attaching patches, or must keep clear of.
#pragma once

#include <string>
#include <vector>

#include "launcher/attach/plan.h"
#include "launcher/attach/safe_point.h"

namespace memlog::launcher {

/// It only reads, while the process runs.
class Survey {
 public:
  Survey(const Image& image, Wanted wanted);

  /// For a call that allocates and takes the loader's locks.
  [[nodiscard]] Hazards hazards() const;

  struct Plans {
    std::vector<ModulePlan> modules;
    std::string allocator;
    std::vector<std::string> blind_spots;
  };
  /// Throws Obstacle if the C library or the program's malloc can't be patched.
  [[nodiscard]] Plans plan(const RemoteTracer& tracer) const;

 private:
  struct Allocator {
    LoadedModule module;
    FoundAllocator found;
  };
  void look_into(const LoadedModule& module);
  [[nodiscard]] const Allocator& programs_malloc() const;
  void plan_rest_of_c_library(ModulePlan& plan, const RemoteTracer& tracer) const;

  const Image& image_;
  Wanted wanted_;
  std::vector<Allocator> allocators_;
  std::vector<uintptr_t> answers_;  ///< Where memlog.h keeps what it has found.
  std::vector<std::pair<uintptr_t, std::string_view>> references_;
};

}  // namespace memlog::launcher
