// The spans and cpu views, on logs whose every time and stack is stated here.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "memlog/analysis.h"
#include "query/inquiry.h"
#include "support/log_builder.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;

/// A log whose stacks are given as function names.
class TimeViews : public testing::Test {
 protected:
  ThreadLog& start(std::string_view globs = "*", bool counts_instructions = false, uint32_t pid = 100) {
    return log_.start_process({.pid = pid}).record(format::Profiling{globs, 40, counts_instructions, 100});
  }

  void begin(ThreadLog& thread, Duration time, std::string_view scope, uint64_t instructions = 0) {
    log_.set_time(time);
    thread.record(format::ScopeBegin{0, thread.name(scope), instructions});
  }

  void call(ThreadLog& thread, Duration time, const std::string& function) {
    log_.set_time(time);
    thread.record(format::FunctionBegin{0, stack(thread, {function}), 0});
  }

  void end(ThreadLog& thread, Duration time, uint64_t instructions = 0) {
    log_.set_time(time);
    thread.record(format::SpanEnd{0, instructions});
  }

  void exit(ThreadLog& thread, Duration time) {
    log_.set_time(time);
    thread.exit();
  }

  void sample(ThreadLog& thread, int count, const Names& innermost_first) {
    const uint32_t id = stack(thread, innermost_first);
    for (int i = 0; i < count; ++i) thread.record(format::CpuSample{id, 10'000'000});
  }

  Report report(const Query& query) {
    LogSet logs({log_.file()});
    logs.read([](auto, double) {});
    Catalog named = logs.catalog();
    for (size_t index = 0; index < named.locations.size(); ++index) {
      const auto location = static_cast<LocationId>(index);
      Symbol symbol;
      symbol.function = symbol.signature = functions_.at(named.locations[location].address / 16 - 1);
      named.embedded.locations[location].symbols = {symbol};
      named.embedded.problems[named.locations[location].module] = {};
    }
    Symbolizer symbolizer(named);
    return answer(logs, symbolizer, {query});
  }

  /// A line for each row: path, calls, total and self milliseconds, allocations and self allocations.
  Names spans(Query query = {}) {
    query.view = View::spans;
    Names lines;
    for (const SpanRow& row : report(query).spans) {
      lines.push_back(fmt::format("{} x{} {}/{}ms {}/{}{}", row.path, row.calls, row.total / 1ms,
                                  row.self / 1ms, row.allocations, row.self_allocations,
                                  row.unfinished_calls > 0 ? " open" : ""));
    }
    return lines;
  }

  /// A line for each row: name, running and waiting.
  Names cpu(Query query) {
    query.view = View::cpu;
    Names lines;
    for (const CpuRow& row : report(query).cpu.rows) {
      lines.push_back(fmt::format("{} {}/{}", row.name, row.running, row.waiting));
    }
    return lines;
  }

  LogBuilder log_;

 private:
  uint32_t stack(ThreadLog& thread, const Names& innermost_first) {
    thread.record(format::Module{0, 1 << 20, 0, 0, 0, "", "/nowhere/prog"});
    std::vector<uint64_t> addresses;
    for (const std::string& function : innermost_first) {
      if (std::ranges::count(functions_, function) == 0) functions_.push_back(function);
      addresses.push_back(16 * (std::ranges::find(functions_, function) - functions_.begin() + 1) + 1);
    }
    return thread.stack(addresses);
  }

  Names functions_;
};

Query query_with(const std::function<void(Query&)>& change) {
  Query query;
  change(query);
  return query;
}

Query by(GroupBy group, std::optional<size_t> top = 0) {
  Query query;
  query.by = group;
  query.top = top;
  return query;
}

class Spans : public TimeViews {
 protected:
  /// parser [10, 50) holds lexer [20, 25) and [30, 40); emit is [60, 70); the process ends at 100.
  void write_compiler() {
    ThreadLog& main = start();
    main.allocate(0x1000, 1);
    begin(main, 10ms, "parser");
    main.allocate(0x2000, 10);
    begin(main, 20ms, "parser/lexer");
    main.allocate(0x3000, 100).free(0x2000);
    end(main, 25ms);
    begin(main, 30ms, "parser/lexer");
    main.allocate(0x4000, 100);
    end(main, 40ms);
    end(main, 50ms);
    begin(main, 60ms, "emit");
    main.allocate(0x5000, 5000);
    end(main, 70ms);
    exit(main, 100ms);
  }
};

TEST_F(Spans, FormATreeOfScopePathsUnderTheProcess) {
  write_compiler();
  EXPECT_THAT(spans(), ElementsAre("prog (100) x1 100/50ms 5/1", "parser x1 40/25ms 3/1",
                                   "parser/lexer x2 15/15ms 2/2", "emit x1 10/10ms 1/1"));
  const Report all = report(query_with([](Query& q) { q.view = View::spans; }));
  EXPECT_EQ(all.spans[1].allocated_bytes, 210);
  EXPECT_EQ(all.spans[1].self_allocated_bytes, 10);
  EXPECT_EQ(all.spans[1].frees, 1);
  EXPECT_EQ(all.spans[1].instructions, std::nullopt);
  EXPECT_EQ(all.span_cost, 40ns);
}

TEST_F(Spans, AreCutToTheWindowAndNotMarkedForIt) {
  write_compiler();
  EXPECT_THAT(spans(query_with([](Query& q) {
                q.from = 27ms;
                q.to = 35ms;
              })),
              ElementsAre("prog (100) x1 8/0ms 1/0", "parser x1 8/3ms 1/0", "parser/lexer x1 5/5ms 1/1"));
}

TEST_F(Spans, TagFilterPicksRowsAndLeavesTheirFigures) {
  write_compiler();
  EXPECT_THAT(
      spans(query_with([](Query& q) { q.tags = {"lexer"}; })),
      ElementsAre("prog (100) x1 100/50ms 5/1", "parser x1 40/25ms 3/1", "parser/lexer x2 15/15ms 2/2"));
}

TEST_F(Spans, TopKeepsTheHeaviestAndSumsTheRest) {
  write_compiler();
  EXPECT_THAT(spans(query_with([](Query& q) {
                q.top = 1;
                q.sort = SortBy::allocated;
              })),
              ElementsAre("prog (100) x1 100/50ms 5/1", "emit x1 10/10ms 1/1", "other x1 40/40ms 3/3"));
}

TEST_F(Spans, DirectAndMutualRecursionCountOnce) {
  ThreadLog& main = start();
  Duration time = 0ms;
  uint64_t address = 0x1000;
  for (const char* scope : {"even", "even/odd", "even", "even", "even/odd", "even/odd/leaf"}) {
    begin(main, time, scope);
    main.allocate(address += 16, 8);
    time += 1ms;
  }
  for (int i = 0; i < 6; ++i) end(main, time);
  exit(main, time);
  EXPECT_THAT(spans(), ElementsAre("prog (100) x1 6/0ms 6/0", "even x3 6/3ms 6/3", "even/odd x2 3/2ms 3/2",
                                   "even/odd/leaf x1 1/1ms 1/1"));
}

TEST_F(Spans, FunctionsThatTheGlobsLeaveOutPassTheirCostToTheirCaller) {
  ThreadLog& main = start("main, parse*");
  call(main, 0ms, "main");
  call(main, 1ms, "helper");
  main.allocate(0x1000, 8);
  call(main, 2ms, "parse_list");
  begin(main, 3ms, "parse_list");
  for (const Duration time : {4ms, 5ms, 6ms, 7ms}) end(main, time);
  exit(main, 7ms);
  EXPECT_THAT(spans(),
              ElementsAre("prog (100) x1 7/0ms 1/0", "main x1 7/4ms 1/1", "main/parse_list x1 3/2ms 0/0",
                          "main/parse_list/parse_list x1 1/1ms 0/0"));
}

TEST_F(Spans, OverlappingThreadsLeaveTheProcessItsWallTime) {
  ThreadLog& main = start();
  ThreadLog& worker = main.start_thread(101, "worker");
  begin(main, 10ms, "work");
  begin(worker, 20ms, "work");
  end(main, 80ms);
  log_.set_time(90ms);
  worker.record(format::ThreadEnd{});
  exit(main, 100ms);
  EXPECT_THAT(spans(), ElementsAre("prog (100) x1 100/20ms 0/0", "work x2 140/140ms 0/0"));
  EXPECT_THAT(spans(query_with([](Query& q) { q.threads = {"worker"}; })), Contains("work x1 70/70ms 0/0"));
}

TEST_F(Spans, EndWithTheirProcessOrIfItWasKilledWithTheLog) {
  ThreadLog& killed = start();
  begin(killed, 10ms, "serve");
  ThreadLog& child = start("*", false, 200);
  end(child, 10ms);  // Of a span that began before the fork.
  begin(child, 20ms, "save");
  exit(child, 30ms);
  log_.set_time(50ms);
  killed.mark("last sign of life");
  EXPECT_THAT(spans(), ElementsAre("prog (100) x1 50/10ms 0/0 open", "serve x1 40/40ms 0/0 open",
                                   "prog (200) x1 20/10ms 0/0", "save x1 10/10ms 0/0"));
  EXPECT_THAT(spans(query_with([](Query& q) { q.processes = {"200"}; })),
              ElementsAre("prog (200) x1 20/10ms 0/0", "save x1 10/10ms 0/0"));
}

TEST_F(Spans, HaveInstructionsWhereTheyWereCounted) {
  ThreadLog& main = start("*", true);
  begin(main, 0ms, "outer", 1000);
  begin(main, 1ms, "outer/inner", 1100);
  end(main, 2ms, 1400);
  end(main, 3ms, 1450);
  begin(main, 4ms, "outer", 9000);
  end(main, 5ms, 9007);
  exit(main, 6ms);
  const std::vector<SpanRow> rows = report(query_with([](Query& q) { q.view = View::spans; })).spans;
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0].instructions, std::nullopt);
  EXPECT_EQ(rows[1].instructions, 457);
  EXPECT_EQ(rows[2].instructions, 300);
}

TEST_F(Spans, AHundredThousandDistinctOnesNestedInEachOtherStaySmall) {
  constexpr int count = 100'000;
  ThreadLog& main = start();
  for (int i = 0; i < count; ++i) begin(main, i * 1us, "span" + std::to_string(i));
  exit(main, count * 1us);
  const Report deep = report(query_with([](Query& q) { q.view = View::spans; }));
  ASSERT_EQ(deep.spans.size(), count + 1);
  EXPECT_EQ(deep.spans[1].total, count * 1us);
  size_t path_bytes = 0;
  for (const SpanRow& row : deep.spans) path_bytes += row.path.size();
  EXPECT_LT(path_bytes, 32 * count);
  EXPECT_THAT(deep.warnings, Contains(HasSubstr("nested more than 256 deep")));
}

using Cpu = TimeViews;

TEST_F(Cpu, RecursionWaitsOncePerSample) {
  ThreadLog& main = start();
  sample(main, 6, {"leaf", "walk", "walk", "main"});
  sample(main, 4, {"walk", "walk", "main"});
  EXPECT_THAT(cpu(by(GroupBy::function)), ElementsAre("leaf 6/6", "walk 4/10", "main 0/10"));
  const CpuProfile profile = report(query_with([](Query& q) { q.view = View::cpu; })).cpu;
  EXPECT_EQ(profile.samples, 10);
  EXPECT_EQ(profile.cpu_time, 100ms);
  EXPECT_EQ(profile.requested_hz, 100);
}

TEST_F(Cpu, WrappersRunAsFunctionsButAreNoTags) {
  sample(start(), 3, {"xmalloc", "load", "main"});
  EXPECT_THAT(cpu(by(GroupBy::function)), ElementsAre("xmalloc 3/3", "load 0/3", "main 0/3"));
  EXPECT_THAT(cpu(by(GroupBy::tag)), ElementsAre("load 3/3", "main 0/3"));
}

TEST_F(Cpu, OuterScopesWaitWhileInnerOnesRun) {
  ThreadLog& main = start();
  sample(main.scope("parser/lexer"), 5, {"next_token", "main"});
  sample(main.scope("parser"), 2, {"reduce", "main"});
  sample(main.scope(""), 1, {"main"});
  EXPECT_THAT(cpu(by(GroupBy::tag)), ElementsAre("parser/lexer 5/5", "parser 2/7", "main 1/8"));
  Query lexer_only = by(GroupBy::function);
  lexer_only.tags = {"*/lexer"};
  EXPECT_THAT(cpu(lexer_only), ElementsAre("next_token 5/5", "main 0/5"));
}

TEST_F(Cpu, OuterRulesWaitWhileInnerOnesRun) {
  ThreadLog& main = start();
  sample(main, 5, {"memcpy", "ssl_write", "http_reply"});
  sample(main, 2, {"http_reply"});
  Query query = by(GroupBy::tag);
  query.rule_lines = {"tls = ssl_*", "http = http_*"};
  EXPECT_THAT(cpu(query), ElementsAre("tls 5/5", "http 2/7"));
}

TEST_F(Cpu, TheLastTenthIsFoldedUnlessTopIsGiven) {
  ThreadLog& main = start();
  sample(main, 70, {"a", "main"});
  sample(main, 22, {"b", "main"});
  sample(main, 5, {"c", "d", "main"});
  sample(main, 3, {"d", "main"});
  EXPECT_THAT(cpu(by(GroupBy::function, std::nullopt)),
              ElementsAre("a 70/70", "b 22/22", "main 0/100", "other 8/8"));
  EXPECT_THAT(cpu(by(GroupBy::function, 3)), ElementsAre("a 70/70", "b 22/22", "c 5/5", "other 3/100"));
}

TEST_F(Cpu, GroupsByThreadAndKeepsToTheWindow) {
  ThreadLog& main = start();
  ThreadLog& worker = main.start_thread(101, "worker");
  sample(worker, 9, {"early"});
  log_.set_time(20ms);
  sample(worker, 2, {"late"});
  exit(main, 30ms);
  Query query = by(GroupBy::thread);
  query.from = 10ms;
  EXPECT_THAT(cpu(query), ElementsAre("worker 2/2"));
}

TEST_F(Cpu, RowsListTheirHeaviestStacks) {
  ThreadLog& main = start();
  sample(main, 1, {"hash", "find", "main"});
  sample(main, 4, {"hash", "insert", "main"});
  Query query = by(GroupBy::function);
  query.view = View::cpu;
  query.stacks_per_row = 1;
  const Report profile = report(query);
  ASSERT_EQ(profile.cpu.rows.at(0).stacks.size(), 1);
  const StackUsage& stack = profile.cpu.rows[0].stacks[0];
  EXPECT_EQ(stack.cpu_samples, 4);
  EXPECT_EQ(stack.cpu_time, 40ms);
  EXPECT_EQ(profile.frames.at(stack.frames.at(1)).function, "insert");
}

TEST_F(Cpu, RefusesToGroupBySize) {
  sample(start(), 1, {"main"});
  EXPECT_THROW(cpu(by(GroupBy::size)), Error);
}

}  // namespace
}  // namespace memlog::test
