#include "query/inquiry.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "memlog/analysis/error.h"
#include "query/findings.h"
#include "query/moments.h"
#include "query/own_lead.h"
#include "query/round.h"
#include "read/limits.h"
#include "views/parts/snapshots.h"
#include "views/table.h"

namespace memlog {
namespace {

/// Thrown to end a pass early.
struct HeardEnough {};

}  // namespace

class Inquiry::State {
 public:
  State(LogSet& logs, Symbolizer& symbolizer, const Query& query, Use use)
      : logs_(logs),
        symbolizer_(symbolizer),
        query_(query),
        attributor_(logs.catalog(), symbolizer, query_),
        moments_(use == Use::follow ? SettledMoments{query} : settle_moments(logs, attributor_, query)),
        past_(logs.outline().past, moments_.query, use == Use::replay),
        snapshots_(logs.catalog(), symbolizer, attributor_, query_) {}

  Answer& ask(Question question) { return answers_.emplace_back(Answer{std::move(question)}); }

  [[nodiscard]] bool is_finished() const { return answered_ == answers_.size() && sequels_.empty(); }

  void run_pass() {
    if (answered_ == answers_.size()) return run_sequels();
    const size_t first = std::exchange(answered_, answers_.size());
    PassSummary summary = read_from_start(first, true);
    // Names and snapshots are known after the first pass, which has no sequels to hear it twice.
    if (revise()) summary = read_from_start(first, true);
    if (const auto complaint = catch_up(summary)) throw Error(*complaint);
    if (own_lead_.settle()) catch_up(summary = read_from_start(first, true));
    finish_sequels();
    for (size_t place = first; place < answers_.size(); ++place) {
      Report& report = answers_[place].report = report_on(place - first, summary);
      const size_t winner = own_lead_.winner_for(place - first);
      if (auto sequel = round_->sequel(winner, report))
        sequels_.push_back({&round_->question(winner).question, std::move(sequel)});
    }
    // Two live heaps at once would double the memory.
    round_.reset();
    pursue_findings(first);
  }

  void refresh() {
    PassSummary summary = round_ ? logs_.read_more(sink()) : read_from_start(0, false);
    if (revise()) summary = read_from_start(0, false);
    const std::optional<std::string> complaint = catch_up(summary);
    for (size_t place = 0; place < answers_.size(); ++place) {
      Report& report = answers_[place].report = report_on(place, summary);
      if (complaint) report.warnings.push_back(*complaint);
      if (has_findings(answers_[place].question)) settle_findings(report, answers_[place].question.query, {});
    }
  }

  void replay(const Query& query, const MakeSequel& make_listener) {
    const Question question{query};
    sequels_.push_back({&question, make_listener(context_of(question, true))});
    run_sequels();
  }

 private:
  struct OpenSequel {
    const Question* question;
    std::unique_ptr<Sequel> listener;
  };

  /// An answer whose findings wait for those to further questions.
  struct Pursuit {
    Answer* heap;
    std::vector<const Report*> evidence{};
  };

  /// For the answers from this place on, which the last pass gave.
  void pursue_findings(size_t first) {
    for (const Pursuit& pursuit : std::exchange(pursuits_, {}))
      settle_findings(pursuit.heap->report, pursuit.heap->question.query, pursuit.evidence);
    for (size_t place = first; place < answered_; ++place) {
      Answer& answer = answers_[place];
      if (!has_findings(answer.question)) continue;
      Pursuit pursuit{&answer};
      for (Question& question : questions_for_findings(answer))
        pursuit.evidence.push_back(&ask(std::move(question)).report);
      if (pursuit.evidence.empty()) {
        settle_findings(answer.report, answer.question.query, {});
      } else {
        pursuits_.push_back(std::move(pursuit));
      }
    }
  }

  ViewContext context_of(const Question& question, bool allows_sequel) {
    const ViewKind& view = kind_of(question.query.view);
    Query filters = question.query;
    if (view.applies_tags) filters.tags.clear();
    // A tag that matches only after the window has matched for survivors alone.
    const bool is_apart = view.needs_survivors && !filters.tags.empty();
    const bool matches_own = filters.by == GroupBy::own && !filters.tags.empty();
    const FilterKey key{filters.processes, filters.threads, filters.tags, is_apart, matches_own};
    Filter& filter = filters_.try_emplace(key, logs_.catalog(), attributor_, filters).first->second;
    return {question,
            question.query,
            view.kind,
            logs_.catalog(),
            symbolizer_,
            attributor_,
            filter,
            logs_.outline().interval,
            allows_sequel,
            snapshots_,
            past_.least_step(),
            logs_.outline().has_addresses};
  }

  void start_round(size_t first_question, bool allows_sequels) {
    std::vector<const Question*> questions;
    needs_whole_catalog_ = false;
    for (size_t place = first_question; place < answers_.size(); ++place) {
      questions.push_back(&answers_[place].question);
      needs_whole_catalog_ |= answers_[place].question.needs_whole_catalog;
    }
    std::vector<ViewContext> contexts;
    for (const Question* question : own_lead_.with_rivals(std::move(questions)))
      contexts.push_back(context_of(*question, allows_sequels));
    snapshots_.start_pass(contexts);
    round_.emplace(logs_.catalog(), past_, std::move(contexts));
    round_->pass().set_snapshots(snapshots_);
    if (moments_.events_to_peak) round_->pass().set_peak(*moments_.events_to_peak);
    own_lead_.join(*round_, allows_sequels);
    for (OpenSequel& sequel : sequels_) round_->add(*sequel.listener, context_of(*sequel.question, true));
  }

  /// `place` is among the round's questions.
  Report report_on(size_t place, const PassSummary& summary) {
    Report report = round_->report(own_lead_.winner_for(place), summary);
    own_lead_.explain(place, report);
    return report;
  }

  PassSummary read_from_start(size_t first_question, bool allows_sequels) {
    start_round(first_question, allows_sequels);
    return logs_.read(sink());
  }

  void run_sequels() {
    const auto is_content = [](const OpenSequel& sequel) { return sequel.listener->has_heard_enough(); };
    start_round(answers_.size(), true);
    try {
      catch_up(logs_.read([&](std::span<const Event> events, double /*fraction_read*/) {
        feed(events);
        if (round_->pass().window().is_closed() || std::ranges::all_of(sequels_, is_content))
          throw HeardEnough();
      }));
    } catch (const HeardEnough&) {
    }
    round_.reset();
    finish_sequels();
  }

  void finish_sequels() {
    for (const OpenSequel& sequel : std::exchange(sequels_, {})) sequel.listener->finish();
  }

  /// A report also tells of the run after its window: its length, its processes, and whether it is whole.
  EventSink sink() {
    return [this](std::span<const Event> events, double /*fraction_read*/) {
      feed(events);
      if (!round_->pass().needs_blocks() && !needs_whole_catalog_) logs_.skim_the_rest();
    };
  }

  void feed(std::span<const Event> events) {
    try {
      round_->pass().feed(events);
      own_lead_.review(*round_);
    } catch (const limits::Exceeded& limit) {
      const std::vector<std::filesystem::path>& files = logs_.outline().files;
      throw Error(fmt::format("{}{}: {}", files.front().string(),
                              files.size() > 1 ? " and the other logs" : "", limit.what()));
    }
  }

  /// Whether the pass has gone by something that its end has shown to be wrong.
  bool revise() {
    bool changed = snapshots_.revise();
    for (auto& [entries, filter] : filters_) changed |= filter.revise();
    return changed;
  }

  /// Says why the window doesn't fit what has been read, if it doesn't.
  std::optional<std::string> catch_up(const PassSummary& summary) {
    round_->pass().catch_up(summary.duration);
    own_lead_.weigh(*round_);
    return round_->pass().complaint(summary.duration);
  }

  using Entries = std::vector<std::string>;
  using FilterKey = std::tuple<Entries, Entries, Entries, bool, bool>;

  LogSet& logs_;
  Symbolizer& symbolizer_;
  Query query_;
  Attributor attributor_;
  SettledMoments moments_;
  FoldedPast past_;
  OwnLead own_lead_{attributor_};
  Snapshots snapshots_;
  std::map<FilterKey, Filter> filters_;
  std::deque<Answer> answers_;
  size_t answered_ = 0;
  std::vector<OpenSequel> sequels_;
  std::vector<Pursuit> pursuits_;
  std::optional<Round> round_;
  bool needs_whole_catalog_ = false;
};

Inquiry::Inquiry(LogSet& logs, Symbolizer& symbolizer, const Query& query, Use use)
    : state_(std::make_unique<State>(logs, symbolizer, query, use)) {}

Inquiry::~Inquiry() = default;

Answer& Inquiry::ask(Question question) { return state_->ask(std::move(question)); }
void Inquiry::run_pass() { state_->run_pass(); }
void Inquiry::refresh() { state_->refresh(); }

void Inquiry::finish() {
  while (!state_->is_finished()) run_pass();
}

void Inquiry::replay(const Query& query, const MakeSequel& make_listener) {
  state_->replay(query, make_listener);
}

Report answer(LogSet& logs, Symbolizer& symbolizer, Question question) {
  Inquiry inquiry(logs, symbolizer, question.query);
  Answer& asked = inquiry.ask(std::move(question));
  inquiry.finish();
  return std::move(asked.report);
}

}  // namespace memlog
