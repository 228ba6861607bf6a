// The tracer's small parts, outside any traced process.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "log/placement.h"
#include "log/settings.h"
#include "os/call_filters.h"
#include "os/clock.h"
#include "os/hidden_descriptor.h"
#include "os/loaded_modules.h"
#include "os/memory.h"
#include "os/system_call.h"
#include "recorder/call_path.h"
#include "recorder/event_counter.h"
#include "recorder/names.h"
#include "recorder/stack_ids.h"
#include "recorder/walk_choice.h"

namespace memlog {
namespace {

std::unique_ptr<Settings> settings_from(std::vector<const char*> environment) {
  environment.push_back(nullptr);
  auto settings = std::make_unique<Settings>();
  read_settings(const_cast<char**>(environment.data()), *settings, Complaints::kept);
  return settings;
}

TEST(Settings, TakeTheSpellingsThatPeopleUse) {
  const auto settings = settings_from({"MEMLOG_INTERVAL=1.5S", "MEMLOG_MAX_SIZE=64kib", "MEMLOG_CHILDREN=No",
                                       "MEMLOG_DEPTH_X=3", "MEMLOG_SIGNAL=sigusr2", "MEMLOG_SAMPLE= 512 KB ",
                                       "MEMLOG_DEPTH=0"});
  EXPECT_EQ(settings->interval_ns, 1'500'000'000U);
  EXPECT_EQ(settings->max_bytes, 65536U);
  EXPECT_FALSE(settings->follows_children);
  EXPECT_EQ(settings->pause_signal, SIGUSR2);
  EXPECT_EQ(settings->sample_bytes, 524288U);
  EXPECT_EQ(settings->depth, 0U);
  EXPECT_EQ(settings_from({"MEMLOG_SIGNAL=RTMIN+2"})->pause_signal, SIGRTMIN + 2);
}

TEST(Settings, KeepTheDefaultForABadValue) {
  const auto settings = settings_from({"MEMLOG_INTERVAL=10", "MEMLOG_DEPTH=1025", "MEMLOG_SIGNAL=SEGV",
                                       "MEMLOG_CPU_HZ=-1", "MEMLOG_MAX_SIZE=99999999999T"});
  EXPECT_EQ(settings->interval_ns, 10'000'000U);
  EXPECT_EQ(settings->depth, 128U);
  EXPECT_EQ(settings->pause_signal, 0);
  EXPECT_EQ(settings->cpu_hz, 0U);
  EXPECT_EQ(settings->max_bytes, 0U);
}

TEST(Placement, FillsInThePidAndKeepsOtherPercentSigns) {
  const auto path = std::make_unique<os::Path>();
  log::expand_pattern("/nowhere/100%/%%p-%p.log", *path);
  EXPECT_EQ(path->view(), "/nowhere/100%/%p-" + std::to_string(getpid()) + ".log");
  EXPECT_TRUE(log::is_per_process("a%p"));
  EXPECT_FALSE(log::is_per_process("a%%p"));
}

TEST(LoadedModules, FindWhatDlsymFinds) {
  for (const char* name :
       {"malloc", "posix_spawn", "pthread_create", "_Znwm", "strchr", "no_such_function"}) {
    EXPECT_EQ(os::find_definition(name, os::first_module()->l_next).address, dlsym(RTLD_NEXT, name)) << name;
  }
}

TEST(TickWatch, NeverHidesATick) {
  os::find_vdso_clock();
  os::TickWatch::choose_clock(10'000'000);
  os::TickWatch watch;
  EXPECT_FALSE(watch.is_same_tick());
  for (int i = 0; i < 5; ++i) {
    const uint64_t seen_ns = watch.read_ns();
    while (os::now_ns(CLOCK_MONOTONIC_COARSE) <= seen_ns) usleep(500);
    EXPECT_FALSE(watch.is_same_tick());
  }
}

TEST(Text, IsCutBetweenCharacters) {
  EXPECT_EQ(os::bounded("aé€", 5), "aé");
  EXPECT_EQ(os::bounded("aé€", 6), "aé€");
  EXPECT_EQ(os::bounded(nullptr, 6), "");
}

TEST(HiddenDescriptor, NoticesThatItsNumberIsNowAnotherFile) {
  os::HiddenDescriptor hidden(os::HiddenDescriptor::Across::fork);
  const int number = hidden.adopt(memfd_create("ours", 0));
  ASSERT_GT(number, 10);
  hidden.vacate(number, true);
  const int moved = hidden.get();
  EXPECT_GT(moved, number);
  const int theirs = memfd_create("theirs", 0);
  dup2(theirs, moved);
  EXPECT_EQ(hidden.get(), -1);
  hidden.close();
  EXPECT_EQ(close(moved), 0);
}

TEST(Names, AScopeThatReentersItselfKeepsItsPath) {
  const Name* parser = intern_name(nullptr, "parser", "parser/lex*");
  const Name* lexer = intern_name(parser, "lexer", "parser/lex*");
  EXPECT_EQ(intern_name(lexer, "lexer", ""), lexer);
  EXPECT_EQ(intern_name(lexer, "parser", ""), parser);
  EXPECT_TRUE(lexer->is_span);
  EXPECT_FALSE(parser->is_span);
}

TEST(Names, StopAtTheDepthLimit) {
  const Name* name = nullptr;
  for (int depth = 0; depth < max_scope_depth; ++depth) name = intern_name(name, std::to_string(depth), "");
  EXPECT_EQ(name->depth, max_scope_depth);
  EXPECT_EQ(intern_name(name, "deeper", ""), nullptr);
}

TEST(StackIds, KeepEveryIdAsTheyGrowAndStartAnotherSetWhenFull) {
  const auto ids = std::make_unique<StackIds>();
  const auto hash = [](uintptr_t number) {
    return StackHash("malloc", std::vector<uintptr_t>{number % 100, number / 100});
  };
  const StackIds::Set first = ids->set();
  for (uint32_t id = 1; id <= 100'000; ++id) {
    ASSERT_EQ(ids->take_id(first, 100), id);
    ids->add(first, hash(id), id);
  }
  for (uint32_t id = 1; id <= 100'000; ++id) ASSERT_EQ(ids->find(first, hash(id)), id);
  EXPECT_FALSE(ids->folds(Folding::automatic)) << "one allocation in 100 had a new stack";

  while (const uint32_t id = ids->take_id(first, 100)) ASSERT_LE(id, StackIds::most_ids);
  EXPECT_GT(ids->set(), first);
  ids->add(first, hash(1), 1);
  EXPECT_EQ(ids->find(ids->set(), hash(1)), 0U);
  EXPECT_TRUE(ids->folds(Folding::automatic));
  EXPECT_FALSE(ids->folds(Folding::never));
}

TEST(CallPath, GivesOneHashToTheStacksThatFoldAlikeAndToNoOthers) {
  constexpr uint32_t depth = 70;
  std::vector<uintptr_t> storage(CallPath::storage_words(depth));
  CallPath path(storage.data(), depth);
  std::vector<uintptr_t> frames;
  std::map<std::string, uint64_t> hashes;
  std::map<uint64_t, std::string> folds;
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    frames.resize(frames.size() -
                  std::min<size_t>(frames.size(), random() % (frames.size() > 190 ? 200 : 5)));
    path.keep(static_cast<uint32_t>(frames.size()));
    for (size_t count = 1 + random() % 4; count > 0; --count)
      path.push(frames.emplace_back(random() % 50 == 0 ? 'e' + random() % 3 : 'a' + random() % 3));

    const std::string kept(frames.rbegin(), frames.rbegin() + std::min<long>(depth, std::ssize(frames)));
    std::string fold = kept.size() == depth ? "cut " : "all ";
    for (size_t place = 0; place < kept.size(); ++place) {
      if (kept.find(kept[place]) < place) continue;
      if (kept.size() < depth && kept.rfind(kept[place]) > place) fold += '*';
      fold += kept[place];
    }
    bool is_folded = false;
    const uint64_t hash = path.folded_hash("malloc", is_folded).high;
    ASSERT_EQ(hashes.emplace(fold, hash).first->second, hash) << kept;
    ASSERT_EQ(folds.emplace(hash, fold).first->second, fold) << kept;
    ASSERT_EQ(is_folded, kept.size() == depth || fold.find('*') != std::string::npos) << kept;
    ASSERT_EQ(path.outermost_shown(), static_cast<uintptr_t>(fold.back())) << kept;
  }
  EXPECT_GT(hashes.size(), 500U);
}

TEST(WalkChoice, RestsRememberedWalksOnlyWhileTheyKeepMissing) {
  WalkChoice choice;
  uint64_t allocations = 0;
  for (int miss = 0; miss < 100'000; ++miss) ASSERT_FALSE(choice.note_miss(allocations += 20));
  uint64_t last_rest = 0;
  for (int round = 0; round < 3; ++round) {
    for (int miss = 0; !choice.note_miss(++allocations); ++miss) ASSERT_LT(miss, 10'000);
    uint64_t rest = 0;
    while (!choice.note_rest(++allocations)) ++rest;
    EXPECT_GT(rest, last_rest);
    last_rest = rest;
  }
}

// Page faults stand in for instructions, which virtual machines often can't count.
TEST(EventCounter, CountsTheThreadsEvents) {
  EventCounter counter{};
  if (counter.open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS) != 0)
    GTEST_SKIP() << "perf_event_open is not allowed";
  constexpr size_t pages = 50;
  const auto page_bytes = static_cast<size_t>(getpagesize());
  auto* memory = static_cast<volatile char*>(
      mmap(nullptr, pages * page_bytes, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const uint64_t before = counter.read();
  for (size_t i = 0; i < pages; ++i) memory[i * page_bytes] = 1;
  EXPECT_NEAR(static_cast<double>(counter.read() - before), pages, 5);
  counter.close();
  EXPECT_EQ(counter.read(), 0U);
}

TEST(PrivateMemory, IsZeroedAndNeverSharedWhileThreadsTakeAndGiveBack) {
  const auto work = [](unsigned char mark) {
    std::minstd_rand random(mark);
    std::vector<std::span<unsigned char>> held(50);
    for (int round = 0; round < 1000; ++round) {
      std::span<unsigned char>& run = held[random() % held.size()];
      EXPECT_EQ(std::ranges::count(run, mark), std::ssize(run));
      os::unmap_private(run.data(), run.size());
      const size_t size_bytes = 1 + random() % (round % 8 == 0 ? 200'000 : 20'000);
      run = {static_cast<unsigned char*>(os::map_private(size_bytes)), size_bytes};
      EXPECT_EQ(std::ranges::count(run, 0), std::ssize(run));
      std::ranges::fill(run, mark);
    }
    for (const auto run : held) os::unmap_private(run.data(), run.size());
  };
  std::vector<std::jthread> threads;
  for (unsigned char mark = 1; mark <= 4; ++mark) threads.emplace_back(work, mark);
}

/// Whether the kernel lets a child call getppid with this argument under the filter.
bool kernel_allows(std::vector<sock_filter> filter, long argument) {
  const pid_t child = fork();
  if (child == 0) {
    const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) _exit(2);
    _exit(syscall(SYS_getppid, argument) >= 0 ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) < 2) << status;
  return status == 0;
}

TEST(CallFilters, GiveTheKernelsVerdictsOnRandomPrograms) {
  std::minstd_rand random(1);
  const auto pick = [&](std::vector<unsigned> choices) { return choices[random() % choices.size()]; };
  const auto step = [](unsigned code, uint64_t k, uint8_t if_true = 0) {
    return sock_filter{static_cast<uint16_t>(code), if_true, 0, static_cast<uint32_t>(k)};
  };
  int allowed_count = 0;
  constexpr int rounds = 300;
  for (int round = 0; round < rounds; ++round) {
    const unsigned fields[] = {offsetof(seccomp_data, arch), offsetof(seccomp_data, args),
                               offsetof(seccomp_data, args) + 4};
    std::vector<sock_filter> filter{step(BPF_LD | BPF_ABS, offsetof(seccomp_data, nr)),
                                    step(BPF_JMP | BPF_JEQ, SYS_getppid, 1),
                                    step(BPF_RET, SECCOMP_RET_ALLOW),
                                    step(BPF_LDX | BPF_IMM, random()),
                                    step(BPF_LD | BPF_ABS, fields[random() % 3]),
                                    step(pick({BPF_ST, BPF_STX}), 1)};
    for (int i = 0; i < 4; ++i) {
      filter.push_back(step(pick({BPF_ALU | BPF_LSH, BPF_ALU | BPF_RSH, BPF_ALU | BPF_DIV, BPF_ALU | BPF_NEG,
                                  BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM,
                                  BPF_LDX | BPF_LEN, BPF_JMP | BPF_JA}),
                            1));
      filter.push_back(
          step(BPF_ALU | pick({BPF_ADD, BPF_SUB, BPF_MUL, BPF_XOR, BPF_OR, BPF_AND}) | pick({BPF_K, BPF_X}),
               random()));
    }
    filter.push_back(step(BPF_ALU | BPF_AND, 7));
    filter.push_back(step(BPF_JMP | pick({BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET}), random() % 8, 1));
    filter.push_back(step(BPF_RET, SECCOMP_RET_ERRNO | EPERM));
    filter.push_back(step(BPF_RET, SECCOMP_RET_ALLOW));
    const auto argument = static_cast<long>(random() << 32 | random());
    const bool is_allowed = kernel_allows(filter, argument);
    allowed_count += is_allowed ? 1 : 0;
    EXPECT_EQ(os::verdict_of(filter, {SYS_getppid, {argument}}) == os::Verdict::allowed, is_allowed) << round;
  }
  EXPECT_GT(allowed_count, rounds / 10);
  EXPECT_LT(allowed_count, rounds - rounds / 10);
}

TEST(EventCounter, GoesOnCountingAfterGivingUpItsDescriptor) {
  EventCounter counter{};
  if (counter.open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK) != 0)
    GTEST_SKIP() << "needs perf_event_open";
  int number = 0;
  while (number < 2000 && !counter.has(number)) ++number;
  const uint64_t before = counter.read();
  counter.vacate();
  EXPECT_EQ(fcntl(number, F_GETFD), -1);
  EXPECT_GT(counter.read(), before);
  counter.close();
}

}  // namespace
}  // namespace memlog
