#include "output/production.h"

#include <utility>

namespace memlog {

namespace {

Inquiry::Use use_for(const Format& format, bool follows) {
  using enum Inquiry::Use;
  return follows ? follow : std::holds_alternative<Format::Transcriber>(format.writer) ? replay : answers;
}

}  // namespace

Production::Production(const Format& format, const Query& query, LogSet& logs, bool follows)
    : format_(format),
      query_(query),
      logs_(logs),
      symbolizer_(logs.catalog(), query.sysroot),
      inquiry_(logs, symbolizer_, query, use_for(format, follows)) {
  ask(format.ask(query));
}

void Production::ask(std::vector<Question> questions) {
  for (Question& question : questions) answers_.push_back(&inquiry_.ask(std::move(question)));
}

OutputJob Production::job() const {
  return {.query = query_,
          .report = answers_.front()->report,
          .answers = answers_,
          .log_bytes = logs_.outline().size_bytes,
          .start_realtime_ns = logs_.outline().origin.start_realtime_ns};
}

OutputJob Production::answer() {
  inquiry_.run_pass();
  if (format_.ask_further != nullptr) ask(format_.ask_further(job()));
  inquiry_.finish();
  return job();
}

OutputJob Production::refresh() {
  inquiry_.refresh();
  return job();
}

void Production::write(const OutputJob& job, std::ostream& out) {
  if (const auto* writer = std::get_if<Format::Writer>(&format_.writer)) return (*writer)(job, out);
  if (const auto* converter = std::get_if<Format::Converter>(&format_.writer))
    return (*converter)(logs_, symbolizer_, out);
  const auto& transcriber = std::get<Format::Transcriber>(format_.writer);
  Query query = query_;
  query.view = transcriber.view.value_or(query.view);
  inquiry_.replay(query, [&](const ViewContext& context) { return transcriber.make(job, context, out); });
}

}  // namespace memlog
