// The unwinder against libgcc's, on each kind of frame that compilers and the kernel make.
#include <alloca.h>
#include <gtest/gtest.h>
#include <unwind.h>

#include <csignal>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include "unwind/expression.h"
#include "unwind/remembered_walks.h"
#include "unwind/resumed_walks.h"
#include "unwind/walker.h"

namespace memlog::unwind {
namespace {

using Stack = std::vector<uintptr_t>;
constexpr uint32_t max_frames = 200;

Stack libgcc_stack(Caller caller) {
  struct State {
    uintptr_t sp;
    Stack frames;
  } state{caller.sp(), {}};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& [sp, frames] = *static_cast<State*>(data);
        int interrupted = 0;
        const uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
        if (pc != 0 && (!frames.empty() || _Unwind_GetCFA(context) == sp)) frames.push_back(pc + interrupted);
        return frames.size() < max_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &state);
  return state.frames;
}

std::vector<uintptr_t> storage(Walker::storage_words(max_frames));
Walker walker(storage.data(), max_frames);
std::function<void(Caller)> on_hook;

[[gnu::noinline]] void hook() {
  on_hook(MEMLOG_CALLER());
  keep_frame();
}

void use(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

/// Each letter of `path` is a frame of one kind, and the hook is called at its end.
void descend(const char* path);

[[gnu::noinline]] void plain(const char* rest) {
  descend(rest);
  keep_frame();
}

[[gnu::noinline]] void with_alloca(const char* rest) {
  use(alloca(16 + static_cast<size_t>(*rest)));
  descend(rest);
  keep_frame();
}

[[gnu::noinline]] void realigned(const char* rest) {
  alignas(64) char buffer[64];
  use(buffer);
  use(alloca(16 + static_cast<size_t>(*rest)));
  descend(rest);
  use(buffer);
}

[[gnu::noinline]] void huge(const char* rest) {
  char buffer[600'000];
  use(buffer);
  descend(rest);
  use(buffer);
}

[[gnu::noinline]] void through_signal(const char* rest) {
  static const char* handlers_path;
  handlers_path = rest;
  struct sigaction action {};
  action.sa_handler = [](int) { plain(handlers_path); };
  action.sa_flags = SA_NODEFER;
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
  keep_frame();
}

[[gnu::noinline]] void descend(const char* path) {
  switch (*path) {
    case 'p': plain(path + 1); break;
    case 'q': plain(path + 1), use(path); break;
    case 'a': with_alloca(path + 1); break;
    case 'r': realigned(path + 1); break;
    case 'h': huge(path + 1); break;
    case 's': through_signal(path + 1); break;
    default: hook();
  }
  keep_frame();
}

Stack walked(Caller caller) {
  const Frames frames = walker.walk(caller);
  return {frames.begin(), frames.end()};
}

TEST(Walker, FindsLibgccsFramesThroughEveryKindOfFrame) {
  for (const std::string& path :
       {std::string(), {"ppp"}, {"apa"}, {"rpra"}, {"ph"}, {"asp"}, {"srsa"}, std::string(150, 'p')}) {
    size_t depth = 0;
    on_hook = [&](Caller caller) {
      const Stack expected = libgcc_stack(caller);
      EXPECT_EQ(walked(caller), expected) << path;
      EXPECT_EQ(walker.is_repeatable(), path.find('s') == std::string::npos) << path;
      depth = expected.size();
    };
    descend(path.c_str());
    EXPECT_GT(depth, path.size());
  }
}

TEST(Walker, StartsFromAnInterruptedContext) {
  static Stack from_context;
  static Stack from_libgcc;
  on_hook = [](Caller caller) { from_libgcc = libgcc_stack(caller); };
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    const Frames frames = walker.walk(*static_cast<ucontext_t*>(context));
    from_context.assign(frames.begin(), frames.end());
    hook();
    keep_frame();
  };
  sigaction(SIGUSR2, &action, nullptr);
  raise(SIGUSR2);
  ASSERT_GT(from_context.size(), 3U);
  ASSERT_GT(from_libgcc.size(), from_context.size());
  EXPECT_EQ(from_context,
            Stack(from_libgcc.end() - static_cast<long>(from_context.size()), from_libgcc.end()));
}

TEST(RememberedWalks, NeverGivesAnotherStacksId) {
  RememberedWalks walks;
  std::map<Stack, uint32_t> ids;
  int hits = 0;
  on_hook = [&](Caller caller) {
    const uint32_t id = ids.emplace(libgcc_stack(caller), ids.size() + 1).first->second;
    const uint32_t found = walks.find(caller);
    if (found != RememberedWalks::not_found) {
      ASSERT_EQ(found, id);
      ++hits;
      return;
    }
    walker.walk(caller);
    walks.remember(caller, walker.slots_read(), id);
    ASSERT_EQ(walks.find(caller), id);
  };
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::string path(random() % 7, 'p');
    for (char& kind : path) kind = "pqar"[random() % 4];
    descend(path.c_str());
  }
  EXPECT_TRUE(walks.has_grown());
  EXPECT_GT(hits, 10'000);
  walks.release();
}

TEST(RememberedWalks, TellApartLongStacksThatDifferInAnyOneFrame) {
  constexpr uint32_t length = 40;
  RememberedWalks walks;
  uint32_t id = 0;
  std::vector<uint32_t> found;
  on_hook = [&](Caller caller) {
    found.push_back(walks.find(caller));
    walker.walk(caller);
    if (found.back() == RememberedWalks::not_found) walks.remember(caller, walker.slots_read(), id);
  };
  // The cache starts afresh when it grows, so it takes a few rounds to hold them all.
  for (uint32_t turn = 0; turn < 4 * length; ++turn) {
    id = turn % length;
    std::string path(length, 'p');
    path[id] = 'q';
    descend(path.c_str());
    EXPECT_TRUE(found.back() == id || found.back() == RememberedWalks::not_found) << turn;
  }
  for (uint32_t i = 0; i < length; ++i) EXPECT_EQ(found[3 * length + i], i);
  walks.release();
}

TEST(ResumedWalks, FindLibgccsFramesWhateverHasChanged) {
  for (const uint32_t depth : {1, 2, 7, 30, 200}) {
    ResumedWalks walks;
    ASSERT_TRUE(walks.open(depth));
    std::string path;
    Stack before;
    size_t kept_frames = 0;
    on_hook = [&](Caller caller) {
      Stack expected = libgcc_stack(caller);
      expected.resize(std::min<size_t>(expected.size(), depth));
      const uint32_t kept = walks.walk(caller, walker);
      Stack now;
      for (uint32_t place = 0; place < walks.size(); ++place) now.push_back(walks[place]);
      ASSERT_LE(kept, std::min(before.size(), now.size()));
      ASSERT_TRUE(std::equal(now.begin(), now.begin() + kept, before.begin())) << path;
      before = now;
      kept_frames += kept;
      if (now.empty() && path.find('s') != std::string::npos) return;
      ASSERT_EQ(Stack(now.rbegin(), now.rbegin() + std::min<long>(depth, std::ssize(now))), expected) << path;
    };
    std::mt19937 random(depth);
    for (int i = 0; i < 5000 && !HasFailure(); ++i) {
      // Mostly the inner end changes, by a little or a lot, and sometimes one frame far out.
      const size_t change = random() % (i % 10 == 0 ? 40 : 4);
      const auto any_kind = [&] { return random() % 200 == 0 ? 's' : "ppqqar"[random() % 6]; };
      if (i % 3 == 0) path.resize(path.size() - std::min(path.size(), change));
      for (size_t added = 0; i % 3 == 1 && added < change && path.size() < 80; ++added) path += any_kind();
      if (i % 3 == 2 && !path.empty()) path[random() % path.size()] = any_kind();
      descend(path.c_str());
    }
    EXPECT_GE(kept_frames, 500 * (depth - 1)) << depth;
    walks.close();
  }
}

std::optional<uintptr_t> value_of(const std::vector<uint8_t>& code, const arch::Registers& registers = {}) {
  const auto start = reinterpret_cast<uintptr_t>(code.data());
  CheckedMemory memory;
  return evaluate(ByteReader(start, {start, start + code.size()}), std::nullopt, registers, memory);
}

TEST(Expression, ComputesTheCfaOfAPltEntry) {
  // What linkers write for x86-64: sp + 8, and 8 more from the eleventh byte of each 16-byte entry.
  const std::vector<uint8_t> code = {0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22};
  arch::Registers registers{};
  registers.values[7] = 1000;
  registers.values[16] = 0x40100a;
  EXPECT_EQ(value_of(code, registers), 1008U);
  registers.values[16] = 0x40100b;
  EXPECT_EQ(value_of(code, registers), 1016U);
}

TEST(Expression, KeepsTheOrderOfOperands) {
  EXPECT_EQ(value_of({0x37, 0x32, 0x1c}), 5U);                    // 7 2 minus
  EXPECT_EQ(value_of({0x32, 0x37, 0x16, 0x1b}), 3U);              // 2 7 swap div
  EXPECT_EQ(value_of({0x31, 0x32, 0x39, 0x17, 0x13, 0x1c}), 8U);  // 1 2 9 rot drop minus
}

TEST(Expression, GivesNothingRatherThanFaultOrLoop) {
  EXPECT_EQ(value_of({0x38, 0x06}), std::nullopt);        // A load from address 8.
  EXPECT_EQ(value_of({0x2f, 0xfd, 0xff}), std::nullopt);  // A jump to itself.
  EXPECT_EQ(value_of({0x31, 0x30, 0x1b}), std::nullopt);  // 1 / 0
  EXPECT_EQ(value_of({0x22}), std::nullopt);              // Nothing to add.
}

}  // namespace
}  // namespace memlog::unwind
