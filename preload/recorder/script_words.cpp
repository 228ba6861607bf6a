#include "recorder/script_words.h"

#include "format/scripts.h"

namespace memlog {
namespace {

uint64_t hash_of(uint64_t hash, std::string_view text) {
  for (; !text.empty(); text.remove_prefix(std::min(text.size(), sizeof hash))) {
    uint64_t word = 0;
    std::memcpy(&word, text.data(), std::min(text.size(), sizeof word));
    hash = mixed(hash + text.size(), word);
  }
  return hash;
}

}  // namespace

uint64_t ScriptWords::learn(const ScriptThread& thread, const python::Frame& frame, uint64_t key) {
  using Result = python::SourceReader::Result;
  const Result result = source_.read(thread.python, thread.objects(), frame);
  if (result == Result::unreadable) return unreadable;
  uint64_t word = hidden;
  if (result == Result::found) {
    const uint64_t hash =
        hash_of(hash_of(mixed(1, ~uint64_t{source_.line()}), source_.function()), source_.file());
    word = format::script_frame_bit | hash >> 2 | 1;
    if (logged_.find(hash) == 0) {
      writer_.write(format::ScriptFrame{word, static_cast<uint64_t>(format::ScriptLanguage::python),
                                        source_.line(), source_.function(), source_.file()});
      logged_.add(hash, word);
    }
  }
  // A frame that a signal finds half made may be taken for the wrong kind.
  if (result == Result::found || !thread.may_dangle) words_.add(key, word);
  return word;
}

}  // namespace memlog
