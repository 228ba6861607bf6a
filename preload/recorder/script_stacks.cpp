#include "recorder/script_stacks.h"

#include <new>

#include "format/scripts.h"

namespace memlog {

ScriptStacks* ScriptStacks::create(log::Writer& writer, uint32_t depth) {
  void* memory = os::map_private(sizeof(ScriptStacks) +
                                 (size_t{3} * depth + ScriptPath::storage_words(depth)) * sizeof(uintptr_t));
  if (memory == nullptr) return nullptr;
  return new (memory)
      ScriptStacks(writer, depth, reinterpret_cast<uintptr_t*>(static_cast<ScriptStacks*>(memory) + 1));
}

unwind::Frames ScriptStacks::merged(unwind::Frames native, const ScriptThread& thread) {
  const bool is_cut_short = !native.empty() && native.back() == format::cut_short_frame;
  const size_t native_count = native.size() - (is_cut_short ? 1 : 0);
  size_t count = 0;
  size_t native_taken = 0;
  size_t pending_count = 0;
  const auto take = [&](uintptr_t frame) {
    if (count < depth_) merged_[count++] = frame;
  };
  // They go outside the native frame that holds `call`, or outside all if the walk didn't get that far.
  const auto place_pending = [&](uintptr_t call) {
    if (pending_count == 0) return;
    for (bool holds = false; !holds && native_taken < native_count;) {
      const size_t place = native_taken++;
      take(native[place]);
      holds =
          native_taken < native_count && stack_pointers_[place] <= call && call < stack_pointers_[place + 1];
    }
    for (size_t i = 0; i < pending_count; ++i) take(pending_[i]);
    pending_count = 0;
  };

  uint32_t steps = 0;
  bool is_whole = true;
  python::for_each_frame(
      thread.python.layout, thread.objects(), thread.state,
      [&](const python::Frame& frame) {
        // A call of the interpreter can be found only past all of its frames, however few of them count.
        if (++steps > depth_ || count == depth_) return pending_count != 0;
        const uint64_t word = words_.word_for(thread, frame);
        if (word >= format::script_frame_bit) pending_[pending_count++] = word;
        return is_whole = word != ScriptWords::unreadable;
      },
      place_pending);
  if (!is_whole) return native;
  place_pending(0);
  while (native_taken < native.size()) take(native[native_taken++]);
  return {merged_, count};
}

void ScriptStacks::release_caches() {
  path_.release_caches();
  stacks_.shrink();
  words_.release_caches();
}

}  // namespace memlog
