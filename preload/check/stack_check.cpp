#include "recorder/stack_check.h"

#include <dlfcn.h>
#include <unwind.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "recorder/process.h"

namespace memlog {
namespace {

std::atomic<uint64_t> checked_count;

/// What each id of the latest sets stands for. The tracer's own order of defining and using an id orders
/// these.
struct Noted {
  std::atomic<StackIds::Set> set;
  std::atomic<uint64_t> hash;
};
Noted noted[4][StackIds::most_ids + 1];

Noted& noted_for(StackIds::Set set, uint32_t id) {
  return noted[static_cast<size_t>(set) % std::size(noted)][id];
}

/// By the definition of folding, and not by the tracer's way of doing it.
StackHash folded_hash(const char* entry, unwind::Frames frames, bool is_cut) {
  StackHash hash(entry);
  for (auto frame = frames.end(); frame != frames.begin();) {
    --frame;
    if (std::find(frames.begin(), frame, *frame) != frame) continue;
    const bool repeats = !is_cut && std::find(frame + 1, frames.end(), *frame) != frames.end();
    hash.add(*frame | (repeats ? StackHash::repeats : 0));
  }
  if (is_cut) hash.add(StackHash::repeats);
  return hash;
}

struct Backtrace {
  uintptr_t first_sp = 0;
  uint32_t max_frames = 0;
  uint32_t count = 0;
  uintptr_t* frames = nullptr;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  auto& backtrace = *static_cast<Backtrace*>(data);
  int is_interrupted = 0;
  const uintptr_t pc = _Unwind_GetIPInfo(context, &is_interrupted);
  if (pc == 0 || backtrace.count == backtrace.max_frames) return _URC_END_OF_STACK;
  // Here the CFA is that of the frame just left, which is this frame's stack pointer.
  if (backtrace.count > 0 || _Unwind_GetCFA(context) == backtrace.first_sp) {
    backtrace.frames[backtrace.count++] = pc + (is_interrupted != 0 ? 1 : 0);
  }
  return _URC_NO_REASON;
}

bool lacks_tables(uintptr_t frame, unwind::Walker& walker) {
  dl_find_object found;
  return walker.rule_for(frame).kind() > unwind::FrameRule::complex ||
         (_dl_find_object(reinterpret_cast<void*>(frame - 1), &found) == 0 && found.dlfo_eh_frame == nullptr);
}

void say_frames(std::string_view whose, unwind::Frames frames) {
  for (const uintptr_t frame : frames) {
    os::Text<31> number;
    os::say({whose, (number << frame).view()});
  }
}

[[gnu::destructor]] void say_count() {
  os::Text<31> count;
  os::say({"checked ", (count << checked_count.load()).view(), " stacks"});
}

}  // namespace

void note_stack(StackIds::Set set, uint32_t id, StackHash hash) {
  noted_for(set, id).set = set;
  noted_for(set, id).hash = hash.high;
}

void check_stack(Definitions& definitions, uint32_t stack, unwind::Caller caller) {
  // libgcc allocates under its own lock the first time that it searches frames registered at run time.
  if (os::module_range_at(reinterpret_cast<void*>(&_Unwind_Backtrace)).contains(caller.pc())) return;
  const uint32_t max_frames = log::file.run().stack_depth;
  auto* frames = static_cast<uintptr_t*>(__builtin_alloca(max_frames * sizeof(uintptr_t)));
  Backtrace backtrace{caller.sp(), max_frames, 0, frames};
  _Unwind_Backtrace(add_frame, &backtrace);
  unwind::Frames expected(frames, backtrace.count);
  // libgcc stops at code without tables, so only the frames up to there can be compared.
  if (!expected.empty() && lacks_tables(expected.back(), definitions.walker())) {
    const unwind::Frames walked = definitions.walker().walk(caller);
    if (walked.size() >= expected.size() && std::ranges::equal(expected, walked.first(expected.size())))
      expected = walked;
  }
  const Noted& meant = noted_for(definitions.stack_set(), stack);
  const uint64_t hash = meant.hash;
  if (meant.set > definitions.stack_set()) return;
  const bool is_right =
      stack == 0 ? expected.empty()
                 : hash == StackHash(caller.entry, expected).high ||
                       (stack_ids.folds(settings.folding) &&
                        hash == folded_hash(caller.entry, expected, expected.size() == max_frames).high);
  if (!is_right) {
    os::say({"a stack differs from _Unwind_Backtrace's"});
    say_frames("libgcc ", expected);
    say_frames("walked ", definitions.walker().walk(caller));
    std::abort();
  }
  checked_count.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace memlog
