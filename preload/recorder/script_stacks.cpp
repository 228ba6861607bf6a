#include "recorder/script_stacks.h"

#include <new>

#include "format/scripts.h"

namespace memlog {
namespace {

/// What word_for() gives for a frame that has no word.
constexpr uint64_t not_begun = 1;
constexpr uint64_t unreadable = 2;

uint64_t hash_of(uint64_t hash, std::string_view text) {
  for (; !text.empty(); text.remove_prefix(std::min(text.size(), sizeof hash))) {
    uint64_t word = 0;
    std::memcpy(&word, text.data(), std::min(text.size(), sizeof word));
    hash = ScriptStacks::mixed(hash + text.size(), word);
  }
  return hash;
}

}  // namespace

ScriptStacks* ScriptStacks::create(log::Writer& writer, uint32_t depth) {
  void* memory = os::map_private(sizeof(ScriptStacks) + size_t{3} * depth * sizeof(uintptr_t));
  if (memory == nullptr) return nullptr;
  return new (memory)
      ScriptStacks(writer, depth, reinterpret_cast<uintptr_t*>(static_cast<ScriptStacks*>(memory) + 1));
}

/// Two frames that share an entry of met_ only make stacks differ that would have folded alike.
uint64_t ScriptStacks::folded_hash(const Thread& thread) {
  const uint64_t turn = turn_ += 2;
  uint64_t hash = 0;
  uint64_t repeats = 0;
  bool was_new = false;
  python::for_each_frame(
      thread.python.layout, thread.objects, thread.state, depth_,
      [&](const python::Frame& frame) {
        const uint64_t key = key_of(thread.python, frame) * 0x9e37'79b9'7f4a'7c15ULL;
        Met& met = met_[key >> 56];
        was_new = met.turn < turn || met.key != key;
        if (was_new) {
          met = {key, turn};
          hash = mixed(hash, key);
        } else if (std::exchange(met.turn, turn + 1) == turn) {
          repeats += key;
        }
        return true;
      },
      [&](uintptr_t /*call*/) { hash = std::rotl(hash, was_new ? 1 : 0); });
  return hash == 0 ? 0 : mixed(hash, ~repeats);
}

unwind::Frames ScriptStacks::merged(unwind::Frames native, const Thread& thread) {
  // A call of the interpreter can be found only past all of its frames, however few of them count.
  constexpr uint32_t most_steps = 1 << 20;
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
      thread.python.layout, thread.objects, thread.state, most_steps,
      [&](const python::Frame& frame) {
        if (++steps > depth_ || count == depth_) return pending_count != 0;
        const uint64_t word = word_for(thread, frame);
        if (word >= format::script_frame_bit) pending_[pending_count++] = word;
        return is_whole = word != unreadable;
      },
      place_pending);
  if (!is_whole) return native;
  place_pending(0);
  while (native_taken < native.size()) take(native[native_taken++]);
  return {merged_, count};
}

/// A word is a hash of what it stands for, so code that is compiled again and again makes no new stacks.
uint64_t ScriptStacks::word_for(const Thread& thread, const python::Frame& frame) {
  const uint64_t key = mixed(0, key_of(thread.python, frame));
  if (const uint64_t known = words_.find(key)) return known;
  const python::SourceReader::Result result = source_.read(thread.python, thread.objects, frame);
  if (result != python::SourceReader::Result::found)
    return result == python::SourceReader::Result::not_begun ? not_begun : unreadable;

  const uint64_t hash =
      hash_of(hash_of(mixed(1, ~uint64_t{source_.line()}), source_.function()), source_.file());
  const uint64_t word = format::script_frame_bit | hash >> 2 | 1;
  if (logged_.find(hash) == 0) {
    writer_.write(format::ScriptFrame{word, static_cast<uint64_t>(format::ScriptLanguage::python),
                                      source_.line(), source_.function(), source_.file()});
    logged_.add(hash, word);
  }
  words_.add(key, word);
  return word;
}

void ScriptStacks::release_caches() {
  stacks_.shrink();
  words_.shrink();
  logged_.shrink();
}

}  // namespace memlog
