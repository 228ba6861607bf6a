// Seeded properties of the format and its readers. RC_PARAMS chooses another seed, or more cases.
#include <rapidcheck.h>

#include <algorithm>
#include <cstdlib>

#include "unit/read/reading.h"

namespace memlog::test {
namespace {

template <class Property>
void check(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=100", 0);
  EXPECT_TRUE(rc::check(property));
}

/// Numbers of every width. One kind of generator serves all the properties, as each is slow to compile.
class Numbers {
 public:
  Numbers() : numbers_(*rc::gen::scale(4, rc::gen::container<std::vector<uint64_t>>(any_number()))) {}

  [[nodiscard]] bool are_left() const { return next_ < numbers_.size(); }
  uint64_t next() { return are_left() ? numbers_[next_++] : 0; }
  uint64_t of_any_width() {
    const uint64_t number = next();
    return number >> (number % 64);
  }

 private:
  static rc::Gen<uint64_t> any_number() {
    return rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>());
  }

  std::vector<uint64_t> numbers_;
  size_t next_ = 0;
};

TEST(Varints, MatchTheExamplesOfTheDwarfStandard) {
  uint8_t bytes[format::max_varint_bytes];
  EXPECT_EQ(std::string(bytes, format::put_varint(bytes, 127)), "\x7f");
  EXPECT_EQ(std::string(bytes, format::put_varint(bytes, 128)), "\x80\x01");
  EXPECT_EQ(std::string(bytes, format::put_varint(bytes, 12857)), "\xb9\x64");
}

TEST(Varints, DecodeToWhatWasEncodedAndNotWhenCut) {
  check([] {
    for (Numbers numbers; numbers.are_left();) {
      const uint64_t value = numbers.of_any_width();
      uint8_t bytes[format::max_varint_bytes];
      const uint8_t* end = format::put_varint(bytes, format::zigzag(value));
      uint64_t code = 0;
      RC_ASSERT_FALSE(format::get_varint(bytes, end - 1, code) != nullptr);
      RC_ASSERT((format::get_varint(bytes, end, code) == end && format::unzigzag(code) == value &&
                 bytes + format::varint_bytes(code) == end));
    }
  });
}

TEST(GeneralRecords, DecodeToWhatWasEncoded) {
  check([] {
    Numbers numbers;
    const std::string id(numbers.next() % 300, '\0');
    const std::string path(numbers.next() % 300, '\xff');
    const format::Module module{
        numbers.of_any_width(), numbers.next(), 0, numbers.of_any_width(), 1, id, path};
    const std::string bytes = ThreadLog::encoded(module);
    const auto* end = reinterpret_cast<const uint8_t*>(bytes.data() + bytes.size());
    format::Module decoded{};
    RC_ASSERT_FALSE(!format::get_body(end - format::body_bytes(module), end, decoded));
    const auto as_tuple = [](const auto&... fields) { return std::tuple(fields...); };
    RC_ASSERT_FALSE(decoded.visit(as_tuple) != module.visit(as_tuple));
  });
}

TEST(Checksums, ChangeWithAnyOneBitAndWithTheLength) {
  check([] {
    Numbers numbers;
    const uint64_t bit = numbers.next();
    std::string bytes(1, '\0');
    while (numbers.are_left()) bytes += static_cast<char>(numbers.of_any_width());
    const uint32_t before = format::checksum_of(bytes.data(), bytes.size());
    RC_ASSERT_FALSE(format::checksum_of(bytes.c_str(), bytes.size() + 1) == before);
    bytes[bit / 8 % bytes.size()] ^= static_cast<char>(1U << bit % 8);
    RC_ASSERT_FALSE(format::checksum_of(bytes.data(), bytes.size()) == before);
  });
}

/// What was written, as (address, size or -1 for a free, tid, innermost frame).
using History = std::vector<std::array<uint64_t, 4>>;

std::pair<std::string, History> any_log(Numbers& numbers) {
  const uint64_t style = numbers.next();
  LogBuilder log({.stamps_every_event = style % 2 == 0, .seals_last_chunks = style % 3 == 0});
  std::vector<ThreadLog*> threads = {&log.start_process({.pid = 0})};
  History history;
  uint64_t time_ns = 0;
  while (numbers.are_left()) {
    const uint64_t choice = numbers.next();
    const size_t tid = (choice >> 8) % threads.size();
    ThreadLog& thread = *threads[tid];
    const uint64_t address = numbers.of_any_width() & (choice >> 16 & 7 ? ~uint64_t{7} : ~uint64_t{0});
    switch (choice % 16) {
      case 0: threads.push_back(&thread.start_thread(static_cast<uint32_t>(threads.size()), "worker")); break;
      case 1: thread.start_chunk(); break;
      case 2: log.set_time(std::chrono::nanoseconds(time_ns += address >> 24)); break;
      case 3:
        // The top bits of a frame mark those of scripts.
        thread.allocate(address, 8, thread.stack({choice % (uint64_t{1} << 56), 77, address >> 8}));
        history.push_back({address, 8, tid, choice % (uint64_t{1} << 56)});
        break;
      default:
        history.push_back({address, choice % 2 == 0 ? numbers.of_any_width() >> 16 : UINT64_MAX, tid, 0});
        choice % 2 == 0 ? thread.allocate(address, history.back()[1]) : thread.free(address);
    }
  }
  return {log.bytes(), history};
}

History history_in(const std::string& bytes, PassSummary& summary) {
  const Scratch scratch;
  LogSet logs({scratch.write("log", bytes)});
  const Pass pass = read_pass(logs);
  const Catalog& catalog = logs.catalog();
  History history;
  for (const Event& event : pass.events) {
    if (event.kind != EventKind::allocate && event.kind != EventKind::free) continue;
    const StackId stack = catalog.sites[event.site].stack;
    history.push_back(
        {event.address, event.kind == EventKind::free ? UINT64_MAX : event.value,
         catalog.threads[event.thread].tid,
         stack == StackId::empty ? 0 : catalog.locations[catalog.stacks[stack].location].address + 1});
  }
  summary = pass.summary;
  return history;
}

TEST(Logs, ReadAsTheyWereWritten) {
  check([] {
    Numbers numbers;
    const auto [bytes, history] = any_log(numbers);
    PassSummary summary;
    RC_ASSERT_FALSE(history_in(bytes, summary) != history || summary.lost_events);
  });
}

TEST(Logs, CutAnywhereGiveAWarningAndOnlyWhatWasWrittenInOrder) {
  check([] {
    Numbers numbers;
    const uint64_t cut = numbers.next();
    const auto [bytes, history] = any_log(numbers);
    // Most of a block is padding, so aim at its start.
    const size_t size =
        cut % bytes.size() / format::block_bytes * format::block_bytes + 1 + (cut >> 32) % 200;
    PassSummary summary;
    auto next = history.begin();
    for (const auto& event : history_in(bytes.substr(0, size), summary)) {
      next = std::find(next, history.end(), event);
      RC_ASSERT_FALSE(next++ == history.end());
    }
    RC_ASSERT_FALSE(!summary.lost_events);
  });
}

}  // namespace
}  // namespace memlog::test
