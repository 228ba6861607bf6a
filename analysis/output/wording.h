// Phrases that the text and SVG reports share. They hold the log's text as it is, unescaped.
#pragma once

#include <string>

#include "memlog/analysis/report.h"

namespace memlog {

/// As a shell would take it.
std::string command_line_of(const Process& process);

/// The first process's command line.
std::string title_of(const Report& report);

/// What the view's bytes are: `heap`, `mapped`, `pools` or `never freed`.
std::string memory_name(View view);

/// Whether Nit wrote one of the logs.
bool is_from_nit(const Report& report);

/// Sampling leaves mappings and pools exact.
bool is_estimated(const Report& report);

/// Whether zero would be a false answer.
bool heap_is_unknown(const Report& report);

}  // namespace memlog
