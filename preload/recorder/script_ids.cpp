// The part of Definitions that gives ids to stacks with Python frames.
#include <type_traits>

#include "format/scripts.h"
#include "recorder/definitions.h"
#include "recorder/process.h"
#include "recorder/script_stacks.h"

namespace memlog {

uint32_t Definitions::script_flags() const {
  const python::Interpreter* python = python::interpreter();
  const CallPath& path = author_->path;
  for (uint32_t place = path.size(); python != nullptr && place > path.cut_count(); --place) {
    if (python->module.contains(path[place - 1] - 1)) return in_interpreter;
  }
  return path.size() >= depth_ || path[0] == format::cut_short_frame ? unfinished : 0;
}

/// `start` is what the walker starts from.
template <class Start>
[[gnu::always_inline]] inline uint32_t Definitions::add_script_frames(uint32_t native_id, const Start& start,
                                                                      const char* entry) {
  constexpr bool is_interrupted = std::is_same_v<Start, ucontext_t>;
  const python::Interpreter* python = python::interpreter();
  if (python == nullptr || ((native_id & unfinished) != 0 && !python->is_loaded())) [[unlikely]]
    return native_id & id_mask;
  const uintptr_t state = python->thread_state();
  if (state == 0) return native_id & id_mask;
  if (scripts_ == nullptr && (scripts_ = ScriptStacks::create(writer_, depth_)) == nullptr) [[unlikely]]
    return native_id & id_mask;

  const ScriptThread thread{*python, state, is_interrupted || python->is_finalizing()};
  const bool folds = stack_ids.folds(settings.folding);
  const uint64_t frames = scripts_->path().hash_of(thread, folds);
  if (frames == 0) return native_id & id_mask;
  // With the set, since defining the whole stack may start another, in which the native id means something
  // else.
  const uint64_t key = mixed(frames, static_cast<uint64_t>(set_) << 32 | native_id);
  if (const uint64_t known = scripts_->stacks().find(key)) [[likely]]
    return static_cast<uint32_t>(known);
  // A stack that is cut must not stand for a shorter one that folds alike, and would show more callers.
  const uint64_t key_if_cut = mixed(key, folds ? scripts_->path().size() : 0);
  if (const uint64_t known = scripts_->stacks().find(key_if_cut)) return static_cast<uint32_t>(known);

  walker_.note_stack_pointers(scripts_->stack_pointers());
  const unwind::Frames native = walker_.walk(start);
  walker_.note_stack_pointers(nullptr);
  const unwind::Frames merged = scripts_->merged(native, thread);
  const uint32_t id = id_of(merged, entry) & id_mask;
  if (id != 0) scripts_->stacks().add(merged.size() == depth_ ? key_if_cut : key, id);
  return id;
}

uint32_t Definitions::with_scripts(uint32_t native_id, unwind::Caller caller) {
  const python::Interpreter* python = python::interpreter();
  if (python != nullptr && python->loader.contains(caller.pc())) [[unlikely]]
    return native_id & id_mask;
  return add_script_frames(native_id, caller, caller.entry);
}

uint32_t Definitions::stack_of(const ucontext_t& interrupted) {
  const uint32_t id = id_of(walker_.walk(interrupted), nullptr);
  // Asking for the state of a thread that has never run Python may allocate, which a signal handler must not.
  const python::Interpreter* python = python::interpreter();
  const bool may_ask = (id & in_interpreter) != 0 || (python != nullptr && python->loader.size_bytes == 0);
  return id > id_mask && may_ask ? add_script_frames(id, interrupted, nullptr) : id & id_mask;
}

}  // namespace memlog
