// Random runs and random questions, answered both by the analyzer and by a naive model.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <random>

#include "memlog/analysis.h"
#include "naive_model.h"
#include "random_run.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;

std::string text_of(const Usage& usage) {
  return fmt::format(
      "allocations {} frees {} allocated {} freed {} peak {} at peak {} live {} in {} growth {} "
      "temporary {}",
      usage.allocations, usage.frees, usage.allocated_bytes, usage.freed_bytes, usage.peak_bytes,
      usage.bytes_at_peak, usage.live_bytes, usage.live_blocks, usage.growth_bytes, usage.temporary);
}

int64_t figure_of(const Usage& usage, SortBy sort) {
  const std::map<SortBy, uint64_t> figures{
      {SortBy::peak, usage.peak_bytes},           {SortBy::at_peak, usage.bytes_at_peak},
      {SortBy::allocated, usage.allocated_bytes}, {SortBy::count, usage.allocations},
      {SortBy::live, usage.live_bytes},           {SortBy::temporary, usage.temporary}};
  return sort == SortBy::growth ? usage.growth_bytes : static_cast<int64_t>(figures.at(sort));
}

/// A query, and the same in the model's terms.
struct Question {
  Query query;
  size_t first = 0;
  size_t end = 0;
  Duration from{};
  Duration to{};
};

void choose_window(const RandomRun& run, Dice& dice, Question& question) {
  const History& history = run.history;
  const auto first_at = [&](Duration time) {
    return static_cast<size_t>(std::ranges::lower_bound(history.times, time) - history.times.begin());
  };
  const auto any_time = [&] { return Duration(1ms) * static_cast<int64_t>(dice.roll(run.now / 1ms + 1)); };
  const auto any_mark = [&] { return *std::next(history.marks.begin(), dice.roll(history.marks.size())); };
  question.end = history.times.size();
  question.to = run.now;

  if (const uint64_t kind = dice.roll(4); kind == 1) {
    question.query.from = question.from = any_time();
    question.first = first_at(question.from);
  } else if (kind == 2) {
    const auto [name, moment] = any_mark();
    question.query.from = name;
    question.first = moment;
    question.from = history.times[moment];
  }
  if (const uint64_t kind = dice.roll(4); kind == 1) {
    const Duration to = question.from + 1ms + any_time();
    question.query.to = to;
    question.end = first_at(to);
    question.to = std::min(to, run.now);
  } else if (const auto [name, moment] = any_mark(); kind == 2 && moment > question.first) {
    question.query.to = name;
    question.end = moment;
    question.to = history.times[moment];
  }
}

Question choose_question(const RandomRun& run, std::mt19937_64& random) {
  Question question;
  Query& query = question.query;
  Dice dice(random());
  query.view = std::array{View::heap, View::heap, View::mapped, View::pools, View::leaks}[dice.roll(5)];
  query.by =
      std::array{GroupBy::tag, GroupBy::tag, GroupBy::thread, GroupBy::process, GroupBy::size}[dice.roll(5)];
  query.sort = static_cast<SortBy>(dice.roll(7));
  query.top = dice.roll(5);
  query.stacks_per_row = dice.roll(2);
  if (dice.roll(4) == 0) query.interval = 35ms;
  if (dice.roll(5) == 0) query.tags = {"b", "d"};
  if (dice.roll(5) == 0) query.threads = {run.threads[dice.roll(run.threads.size())].name};
  if (dice.roll(5) == 0) query.processes = {RandomRun::name_of_process(dice.roll(2))};
  dice = Dice(random());
  choose_window(run, dice, question);
  return question;
}

bool passes(const std::vector<std::string>& filter, const std::string& name) {
  return filter.empty() || std::ranges::count(filter, name) != 0;
}

std::string row_of(const RandomRun& run, const Piece& piece, GroupBy by) {
  if (by == GroupBy::thread) return run.threads[piece.thread].name;
  if (by == GroupBy::process) return RandomRun::name_of_process(piece.process);
  return by == GroupBy::size ? std::to_string(piece.block_bytes) : piece.tag;
}

void check(const RandomRun& run, const Question& question, const Report& report) {
  const Query& query = question.query;
  History history = run.history;
  if (query.view == View::leaks) {
    std::erase_if(history.pieces, [](const Piece& piece) { return piece.freed != never; });
    for (Piece& piece : history.pieces) piece.abandoned = never;
  }
  const View kind = query.view == View::leaks ? View::heap : query.view;
  const auto keeps = [&](size_t thread) {
    return passes(query.threads, run.threads[thread].name) &&
           passes(query.processes, RandomRun::name_of_process(run.threads[thread].process));
  };
  const auto is_kept = [&](const Piece& piece) {
    return piece.view == kind && keeps(piece.thread) && passes(query.tags, piece.tag);
  };
  const auto rows_where = [&](const std::function<bool(const std::string&)>& belongs) {
    const auto is_counted = [&](const Piece& piece) {
      return is_kept(piece) && belongs(row_of(run, piece, query.by));
    };
    return NaiveRow(history, is_counted, question.first, question.end);
  };

  RC_ASSERT(report.from == question.from && report.to == question.to);
  Duration step = query.interval.value_or(10ms);
  while (!query.interval && report.to - report.from > 1000 * step) step *= 2;
  RC_ASSERT(report.interval == step);

  const NaiveRow total = rows_where([](const std::string&) { return true; });
  const size_t peak = total.peak_moment();
  const auto check_row = [&](const Row& row, const NaiveRow& expected) {
    RC_ASSERT(row.name + ": " + text_of(row.usage) == row.name + ": " + text_of(expected.usage(peak)));
    RC_ASSERT(row.timeline == expected.timeline(report.from, report.to, step));
  };
  check_row(report.total, total);
  RC_ASSERT(report.total.step_peaks == total.timeline(report.from, report.to, step, true));
  RC_ASSERT(report.total.peak_time == (peak == question.first ? question.from : history.times[peak - 1]));

  std::set<std::string> shown;
  int64_t least_figure = INT64_MAX;
  for (const Row& row : report.rows) {
    check_row(row, rows_where([&](const std::string& name) {
                return row.is_other ? !shown.contains(name) : name == row.name;
              }));
    if (row.is_other) continue;
    RC_ASSERT(shown.insert(row.name).second);
    RC_ASSERT(figure_of(row.usage, query.sort) <= least_figure);
    least_figure = figure_of(row.usage, query.sort);
    // Every block has the empty stack, so a row's one stack is the row over again.
    RC_ASSERT(row.stacks.size() == query.stacks_per_row);
    if (!row.stacks.empty()) RC_ASSERT(text_of(row.stacks[0].usage) == text_of(row.usage));
  }
  RC_ASSERT(report.other_rows.empty() || shown.size() == *query.top);
  for (const Row& row : report.other_rows) {
    RC_ASSERT(text_of(row.usage) ==
              text_of(rows_where([&](const std::string& name) { return name == row.name; }).usage(peak)));
    RC_ASSERT(figure_of(row.usage, query.sort) <= least_figure);
  }

  for (const Process& process : report.processes) {
    const auto is_counted = [&](const Piece& piece) {
      return is_kept(piece) && piece.process + 100 == process.pid;
    };
    const Usage usage = NaiveRow(run.history, is_counted, question.first, question.end).usage(peak);
    RC_ASSERT(process.allocations == usage.allocations && process.peak_bytes == usage.peak_bytes);
  }

  std::array<uint64_t, 2> strays{};
  for (const Stray& stray : history.strays) {
    if (stray.view == kind && keeps(stray.thread) && stray.moment >= question.first &&
        stray.moment < question.end) {
      ++strays[stray.inherited ? 1 : 0];
    }
  }
  RC_ASSERT(report.total.unmatched_frees == strays[0] && report.total.inherited_frees == strays[1]);
}

void check_run(const std::vector<uint64_t>& choices, uint64_t addresses, uint64_t seed) {
  RandomRun run(choices, addresses);
  Analysis analysis({run.log.file()});
  std::mt19937_64 random(seed);
  for (int i = 0; i < 6; ++i) {
    const Question question = choose_question(run, random);
    check(run, question, analysis.report(question.query));
  }
}

/// The seed is fixed, unless RC_PARAMS gives another.
template <class Property>
bool holds(const Property& property) {
  setenv("RC_PARAMS", "seed=1 max_success=100 max_size=200", 0);
  return rc::check(property);
}

TEST(NaiveModel, AgreesOnShortRuns) {
  EXPECT_TRUE(holds([] {
    const auto word = rc::gen::resize(100, rc::gen::arbitrary<uint64_t>());
    check_run(*rc::gen::container<std::vector<uint64_t>>(word), 6, *word);
  }));
}

TEST(NaiveModel, AgreesOnRunsLongEnoughForTheLeadingRowsToChange) {
  EXPECT_TRUE(holds([] {
    std::mt19937_64 random(*rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<uint64_t>())));
    std::vector<uint64_t> choices(*rc::gen::resize(100, rc::gen::inRange<size_t>(0, 3000)));
    std::ranges::generate(choices, std::ref(random));
    check_run(choices, 40, random());
  }));
}

}  // namespace
}  // namespace memlog::test
