// Reading the tracer's logs: records, order and processes.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <utility>

#include "model/stacks.h"
#include "unit/read/reading.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::vector<std::string> frames_of(const Catalog& catalog, const Event& event) {
  std::vector<std::string> frames;
  for (const LocationId id : StackLocations(catalog, catalog.sites[event.site].stack)) {
    const Location& location = catalog.locations[id];
    frames.push_back(catalog.modules[location.module].path + "+" + std::to_string(location.address));
  }
  return frames;
}

TEST(Records, EachBecomesItsEvent) {
  LogBuilder log;
  auto& main = log.start_process();
  const uint32_t node = main.name("Node");
  main.scope("parser/lexer").allocate(8, 10).allocate(9, 1 << 24).free(8).free(9);
  main.record(format::Map{4096, 8192, 0}).record(format::PoolAllocation{16, 3, 0, 0}).scope("");
  log.set_time(5ms);
  main.record(format::Rss{77}).record(format::RemapFrom{4096, 1}).record(format::RemapTo{8192, 2, 0});
  main.record(format::Unmap{8192, 3})
      .record(format::PoolAllocation{24, 4, 0, node})
      .record(format::PoolFree{24});
  main.mark("warm").record(format::Recording{0}).record(format::Recording{1});
  main.record(format::ScopeBegin{1, node, 40}).record(format::SpanEnd{2, 50}).record(format::CpuSample{0, 9});
  main.record(format::ThreadEnd{}).exit().free(32);

  EXPECT_THAT(read_lines({log.file()}), testing::ElementsAreArray<Lines>({"start",
                                                                          "allocate @8 10 parser/lexer",
                                                                          "allocate @9 16777216 parser/lexer",
                                                                          "free @8",
                                                                          "free @9",
                                                                          "map @4096 8192 parser/lexer",
                                                                          "pool_allocate @16 3 parser/lexer",
                                                                          "time 5000000",
                                                                          "rss 77",
                                                                          "remap_from @4096 1",
                                                                          "remap_to @8192 2",
                                                                          "unmap @8192 3",
                                                                          "pool_allocate @24 4 Node",
                                                                          "pool_free @24",
                                                                          "mark warm",
                                                                          "pause",
                                                                          "resume",
                                                                          "time 5000001",
                                                                          "span_begin 40 Node",
                                                                          "time 5000003",
                                                                          "span_end 50",
                                                                          "cpu_sample 9",
                                                                          "thread_end",
                                                                          "free @32",
                                                                          "end"}));
  const PassSummary summary = read_pass({log.file()}).summary;
  EXPECT_EQ(summary.duration, 5000003ns);
  EXPECT_TRUE(summary.complete);
  EXPECT_THAT(summary.warnings, IsEmpty());
}

TEST(Records, OfUnknownKindsAndWithExtraFieldsAreSkipped) {
  LogBuilder log;
  log.start_process().raw("\x3f\x03xyz").raw("\x13\x03\x09\x01\x02").exit();
  EXPECT_THAT(read_lines({log.file()}), ElementsAre("start", "free @9", "end"));
}

TEST(Stacks, AreTheSameWhereverTheirModuleWasLoaded) {
  LogBuilder log;
  for (const uint64_t base : {0x10000U, 0x70000U}) {
    auto& main = log.start_process({.pid = static_cast<uint32_t>(base)});
    main.record(format::Module{base, 1000, base, 0, 0, "id", "/bin/a"});
    main.stack({base + 31, base + 21, 5});
    main.allocate(8, 1, main.stack({base + 11, base + 21, 5}));
  }
  LogSet logs({log.file()});
  const Pass pass = read_pass(logs);
  EXPECT_THAT(frames_of(logs.catalog(), pass.events[1]), ElementsAre("/bin/a+10", "/bin/a+20", "+4"));
  EXPECT_EQ(pass.events[1].site, pass.events[3].site);
}

TEST(Stacks, FollowAModuleThatReplacesAnother) {
  LogBuilder log;
  auto& main = log.start_process();
  main.record(format::Module{1000, 500, 1000, 0, 0, "", "old.so"}).allocate(8, 1, main.stack({1401, 1101}));
  main.record(format::Module{900, 300, 900, 0, 0, "", "new.so"});
  main.allocate(16, 1, main.stack({1401, 1101}));
  LogSet logs({log.file()});
  EXPECT_THAT(frames_of(logs.catalog(), read_pass(logs).events[2]), ElementsAre("+1400", "new.so+200"));
}

/// The frames of each allocation, run together.
Lines stacks_in(LogBuilder& log) {
  LogSet logs({log.file()});
  Lines stacks;
  for (const Event& event : read_pass(logs).events) {
    if (event.kind != EventKind::allocate) continue;
    stacks.emplace_back();
    for (const std::string& frame : frames_of(logs.catalog(), event)) stacks.back() += frame;
  }
  return stacks;
}

// In these, an id step of 4 is one forward, and a frame's byte is twice its difference from the one before.

TEST(Stacks, MayBeUsedByAThreadWhoseRecordsAreDecodedBeforeTheirDefinition) {
  LogBuilder log({.stamps_every_event = true});
  auto& user = log.start_process();
  auto& author = user.start_thread(2, "author");
  user.record(format::StackSet{1, 128});
  author.record(format::StackSet{1, 128});
  user.allocate(8, 1);
  author.record(format::NextStack{4, 0, 0, "\x08\x02"});
  user.allocate(16, 1, 1).allocate(24, 1, 3);
  author.record(format::NextStack{4, 1, 0, "\x06"});
  user.allocate(32, 1, 2);
  EXPECT_THAT(stacks_in(log), ElementsAre("", "+4+3", "", "+6+3"));
}

TEST(Stacks, BelongToTheSetThatTheirStreamIsIn) {
  LogBuilder log;
  auto& ahead = log.start_process();
  auto& behind = ahead.start_thread(2, "behind");
  ahead.record(format::StackSet{1, 128}).record(format::NextStack{4, 0, 0, "\x08"});
  behind.record(format::StackSet{1, 128});
  ahead.record(format::StackSet{2, 128}).record(format::NextStack{0, 1, 0, "\x0c"}).allocate(8, 1, 1);
  behind.allocate(16, 1, 1).record(format::StackSet{2, 128}).allocate(24, 1, 1);
  log.start_process({.pid = 7}).record(format::StackSet{2, 128}).allocate(8, 1, 1);
  EXPECT_THAT(stacks_in(log), ElementsAre("+5", "+3", "+5", ""));
}

TEST(Stacks, AreCutAtTheDepthAndMayBeDefinedOutOfOrder) {
  LogBuilder log;
  auto& main = log.start_process().record(format::StackSet{1, 2});
  main.record(format::NextStack{4 * 100, 0, 0, "\x04\x02\x02"}).allocate(8, 1, 100);
  main.record(format::NextStack{4 * 99 - 2, 2, 0, ""}).allocate(16, 1, 1).allocate(24, 1, 100);
  EXPECT_THAT(stacks_in(log), ElementsAre("+3+2", "+1", "+3+2"));
}

TEST(Scopes, NestedWithoutEndAreCutAndNotRefused) {
  LogBuilder log;
  auto& main = log.start_process();
  uint32_t scope = 0;
  for (int depth = 0; depth < 20'000; ++depth) scope = main.name("level" + std::to_string(depth), scope);
  main.record(format::Scope{scope}).allocate(8, 1);
  const std::string line = read_lines({log.file()}).back();
  EXPECT_THAT(line, testing::AllOf(HasSubstr(" level0/level1/"), testing::EndsWith("/...")));
  EXPECT_LT(line.size(), 4200U);
}

/// Threads take turns at random, over many chunks and batches. Returns the true order.
std::vector<int64_t> write_busy_threads(LogBuilder& log, size_t thread_count, int64_t event_count) {
  std::vector<ThreadLog*> threads = {&log.start_process()};
  while (threads.size() < thread_count) threads.push_back(&threads[0]->start_thread(1, "worker"));
  std::vector<int64_t> order;
  uint32_t state = 1;
  for (int64_t i = 1; i <= event_count; ++i) {
    state = state * 1664525 + 1013904223;
    if (i % 1000 == 0) log.set_time(i * 1us);
    ThreadLog& thread = *threads[(state >> 16) % thread_count];
    const bool frees = (state >> 31) != 0;
    frees ? thread.free(static_cast<uint64_t>(8 * i))
          : thread.allocate(static_cast<uint64_t>(8 * i), state % 300);
    order.push_back(frees ? -8 * i : 8 * i);
  }
  threads[0]->exit();
  return order;
}

TEST(Order, IsThatOfTheStampsForAnyNumberOfThreads) {
  for (const bool stamps_every_event : {false, true}) {
    for (const size_t threads : {1U, 2U, 3U, 8U, 50U}) {
      LogBuilder log({.stamps_every_event = stamps_every_event});
      const std::vector<int64_t> order = write_busy_threads(log, threads, 40'000);
      EXPECT_TRUE(read_pass({log.file()}).heap() == order) << threads << " threads";
    }
  }
}

TEST(Passes, RepeatEvenAfterASinkHasThrown) {
  LogBuilder log;
  auto& main = log.start_process();
  for (uint64_t i = 1; i <= 100'000; ++i) main.allocate(8 * i, 1, i % 100 == 0 ? main.stack({i}) : 0);
  const Path file = log.file();
  LogSet logs({file});
  EXPECT_THROW(logs.read([](std::span<const Event>, double) { throw std::range_error("enough"); }),
               std::range_error);
  double last_fraction = 0;
  uint64_t with_own_stack = 0;
  logs.read([&](std::span<const Event> events, double fraction) {
    EXPECT_GE(fraction, std::exchange(last_fraction, fraction));
    for (const Event& event : events) {
      ASSERT_LT(index_of(event.site), logs.catalog().sites.size());
      with_own_stack +=
          frames_of(logs.catalog(), event) == Lines{"+" + std::to_string(event.address / 8 - 1)};
    }
  });
  EXPECT_EQ(with_own_stack, 1000U);
  EXPECT_GT(last_fraction, 0.9);
}

TEST(Processes, AreDescribedWithTheirThreadsLastNames) {
  LogBuilder log;
  log.header().sample_bytes = 512;
  auto& main = log.start_process({41, 7, true, {"./prog", "", "a b"}, "jemalloc"});
  main.record(format::Profiling{"*", 80, 1, 250})
      .start_thread(42, "early")
      .record(format::Thread{2, 42, "late"});
  LogSet logs({log.file()});
  read_pass(logs);
  read_pass(logs);
  ASSERT_EQ(logs.catalog().processes.size(), 1U);
  const ProcessInfo& process = logs.catalog().processes[ProcessId{0}];
  EXPECT_THAT(std::tie(process.pid, process.parent_pid, process.forked, process.command, process.allocator,
                       process.ended, process.page_bytes, process.sample_bytes, process.span_globs,
                       process.span_cost, process.counts_instructions, process.cpu_hz, process.attached),
              testing::FieldsAre(41, 7, true, ElementsAre("./prog", "", "a b"), "jemalloc", Ending::unknown,
                                 4096, 512, "*", 80ns, true, 250, false));
  EXPECT_THAT(logs.catalog().threads[ThreadId{1}], testing::FieldsAre(ProcessId{0}, 42, "late"));
}

TEST(Processes, EndWhenAllTheirThreadsHave) {
  LogBuilder log;
  auto& parent = log.start_process({.pid = 1});
  auto& child = log.start_process({.pid = 2});
  auto& worker = child.start_thread(3, "worker");
  child.exit();
  worker.free(8);
  parent.free(16).exit();
  EXPECT_THAT(read_lines({log.file()}),
              ElementsAre("1 start", "2 start", "2 free @8", "2 end", "1 free @16", "1 end"));
}

std::vector<Ending> endings_in(LogBuilder& log) {
  LogSet logs({log.file()});
  read_pass(logs);
  std::vector<Ending> endings;
  for (const ProcessInfo& process : logs.catalog().processes) endings.push_back(process.ended);
  return endings;
}

TEST(Processes, EndByExecWhenALaterUnforkedOneHasTheirPid) {
  LogBuilder log;
  log.start_process().allocate(8, 1);
  log.start_process().record(format::Exec{100, "/bin/c"});
  log.start_process().exit();
  EXPECT_THAT(endings_in(log), ElementsAre(Ending::exec, Ending::exec, Ending::exit));
  EXPECT_THAT(read_lines({log.file()}),
              ElementsAre("start", "allocate @8 1", "end", "start", "end", "start", "end"));
  EXPECT_TRUE(read_pass({log.file()}).summary.complete);
}

TEST(Processes, HaveNoKnownEndAfterAFailedExecOrWhenAForkReusesTheirPid) {
  LogBuilder log;
  log.start_process().record(format::Exec{100, "/absent"}).record(format::ExecFailed{100});
  log.start_process({.forked = true}).exit();
  EXPECT_THAT(endings_in(log), ElementsAre(Ending::unknown, Ending::exit));
  const PassSummary summary = read_pass({log.file()}).summary;
  EXPECT_THAT(summary.warnings, ElementsAre(HasSubstr("no end of ./prog (pid 100)")));
  EXPECT_FALSE(summary.complete);
  EXPECT_FALSE(summary.lost_events);
}

TEST(Processes, ThatRanUntracedAreNamed) {
  LogBuilder log;
  auto& main = log.start_process();
  log.start_process({.pid = 5}).exit();
  main.record(format::Spawn{5, "/bin/traced"}).record(format::Spawn{6, "/bin/static"});
  main.record(format::Exec{7, "/absent"})
      .record(format::ExecFailed{7})
      .record(format::Exec{100, "/bin/setuid"});
  const PassSummary summary = read_pass({log.file()}).summary;
  EXPECT_THAT(summary.warnings,
              ElementsAre(HasSubstr("/bin/setuid (pid 100), /bin/static (pid 6) ran untraced")));
  EXPECT_FALSE(summary.complete);

  log.header().follows_children = 0;
  EXPECT_THAT(read_pass({log.file()}).warnings(), Not(HasSubstr("static (pid")));
}

TEST(Processes, ByTheThousandMakeOneWarning) {
  LogBuilder log;
  for (uint32_t pid = 1; pid <= 2000; ++pid)
    log.start_process({.pid = pid}).record(format::Notice{3, "no counter"});
  EXPECT_THAT(
      read_pass({log.file()}).summary.warnings,
      ElementsAre(HasSubstr("and 1997 more: no counter"), HasSubstr("and 1997 more: they were killed")));
}

TEST(Losses, AreExplained) {
  LogBuilder log;
  log.header().losses = format::loss_disk_full | format::loss_size_guard;
  log.header().first_loss_ns = 1'500'000'000;
  const PassSummary summary = read_pass({log.file()}).summary;
  EXPECT_THAT(summary.warnings,
              ElementsAre(testing::ContainsRegex("1.500 s.*MEMLOG_MAX_SIZE.*disk was full")));
  EXPECT_TRUE(summary.lost_events);
}

TEST(Losses, IncludeAHeapThatCouldNotBeTraced) {
  LogBuilder log;
  log.start_process().record(format::Notice{1, "it has its own malloc"}).exit();
  const PassSummary summary = read_pass({log.file()}).summary;
  EXPECT_THAT(summary.warnings, ElementsAre("./prog (pid 100): it has its own malloc"));
  EXPECT_TRUE(summary.lost_events);
}

/// Holds a log as a traced process does.
class Writer {
 public:
  explicit Writer(const Path& path) : descriptor_(open(path.c_str(), O_RDONLY)) {
    flock(descriptor_, LOCK_SH);
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { finish(); }
  void finish() { close(std::exchange(descriptor_, -1)); }

 private:
  int descriptor_;
};

TEST(LiveLogs, GiveTheSamePassUntilReadMoreContinuesIt) {
  for (const bool stamps_every_event : {false, true}) {
    LogBuilder log({.stamps_every_event = stamps_every_event, .seals_last_chunks = false});
    auto& main = log.start_process({.pid = static_cast<uint32_t>(getpid())});
    auto& worker = main.start_thread(2, "worker");
    main.scope("kept").allocate(8, 1);
    Writer writer(log.file());
    LogSet logs({log.file()});
    worker.free(8);
    main.allocate(16, 1).start_chunk().allocate(24, 1).exit();
    log.file();

    Pass pass = read_pass(logs);
    EXPECT_THAT(pass.heap(), ElementsAre(8));
    EXPECT_TRUE(pass.summary.still_running);
    EXPECT_FALSE(pass.summary.complete || pass.summary.lost_events);
    pass.summary = logs.read_more(pass.sink());
    EXPECT_THAT(pass.heap(), ElementsAre(8, -8, 16, 24));
    EXPECT_THAT(lines_of(pass, logs.catalog()).back(), testing::EndsWith("allocate @24 1 kept"));

    main.free(24);  // A destructor, after the exit.
    log.file();
    writer.finish();
    pass.summary = logs.read_more(pass.sink());
    EXPECT_EQ(lines_of(pass, logs.catalog()), read_lines({log.file()}));
    EXPECT_EQ(lines_of(read_pass(logs), logs.catalog()), read_lines({log.file()}));
    EXPECT_TRUE(pass.summary.complete) << pass.warnings();
  }
}

TEST(LiveLogs, EndTheProcessesThatAreGone) {
  LogBuilder log;
  log.start_process({.pid = INT32_MAX}).exit();  // Above any pid that Linux gives out.
  const Writer writer(log.file());
  EXPECT_THAT(read_lines({log.file()}), Contains("2147483647 end"));
}

}  // namespace
}  // namespace memlog::test
