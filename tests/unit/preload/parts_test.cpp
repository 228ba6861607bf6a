// The tracer's small parts, outside any traced process.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <vector>

#include "log/placement.h"
#include "log/settings.h"
#include "os/clock.h"
#include "os/hidden_descriptor.h"
#include "os/loaded_modules.h"
#include "os/system_call.h"
#include "recorder/event_counter.h"
#include "recorder/names.h"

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

}  // namespace
}  // namespace memlog
