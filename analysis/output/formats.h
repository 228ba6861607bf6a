// The table of output formats. To add one, write its file and add a row to formats.cpp.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "output/output.h"

namespace memlog {

class Symbolizer;

class LogSet;
class Sequel;

struct Format {
  /// Writes the answers.
  using Writer = void (*)(const OutputJob& job, std::ostream& out);
  /// Writes events as it hears them, in a pass of its own after the answers.
  struct Transcriber {
    std::unique_ptr<Sequel> (*make)(const OutputJob& job, const ViewContext& context, std::ostream& out);
    std::optional<View> view{};  ///< It hears what this view would. Unset, it is the query's.
  };
  /// Writes the logs themselves in another form, whatever the query.
  using Converter = void (*)(LogSet& logs, const Symbolizer& symbolizer, std::ostream& out);

  std::string_view name;
  std::string_view file_names;  ///< Comma-separated globs, in lower case: the files that imply this format.
  /// The first question is the user's, widened to what the format needs. Its answer is OutputJob::report.
  std::vector<Question> (*ask)(const Query& query);
  std::variant<Writer, Transcriber, Converter> writer;
  bool binary = false;
  /// Questions that depend on the first pass's answers. They share the second pass.
  std::vector<Question> (*ask_further)(const OutputJob& job) = nullptr;
};

std::span<const Format> formats();
/// The format must exist.
const Format& format_named(std::string_view name);
/// The format that a file's name implies, or null.
const Format* format_of_file(const std::filesystem::path& path);

// The parts of the table's rows. Those that write throw Error.
std::vector<Question> ask_for_text(const Query& query);
std::vector<Question> ask_for_markdown(const Query& query);
std::vector<Question> ask_for_chrome(const Query& query);
std::vector<Question> ask_for_memplot(const Query& query);
std::vector<Question> ask_for_heapsnapshot(const Query& query);
std::unique_ptr<Sequel> transcribe_chrome(const OutputJob& job, const ViewContext& context,
                                          std::ostream& out);
std::unique_ptr<Sequel> transcribe_nit(const OutputJob& job, const ViewContext& context, std::ostream& out);
std::unique_ptr<Sequel> transcribe_memplot(const OutputJob& job, const ViewContext& context,
                                           std::ostream& out);
std::unique_ptr<Sequel> transcribe_heapsnapshot(const OutputJob& job, const ViewContext& context,
                                                std::ostream& out);
void pack(LogSet& logs, const Symbolizer& symbolizer, std::ostream& out);

}  // namespace memlog
