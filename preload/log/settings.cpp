#include "log/settings.h"

#include <csignal>

#include "format/layout.h"
#include "text/quantities.h"

namespace memlog {
namespace {

template <class Number>
bool set_within(Number& setting, std::optional<uint64_t> value, uint64_t least, uint64_t most) {
  if (!value || *value < least || *value > most) return false;
  setting = static_cast<Number>(*value);
  return true;
}

std::optional<uint64_t> parse_count(std::string_view value) {
  return value.find('.') == std::string_view::npos ? text::parse_quantity(value, {{"", 1}}) : std::nullopt;
}

bool is_any_of(std::string_view value, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (text::equal_ignoring_case(text::trimmed(value), word)) return true;
  }
  return false;
}

bool is_off(std::string_view value) { return is_any_of(value, {"0", "off", "no", "false", "none"}); }

bool set_switch(bool& setting, std::string_view value) {
  if (!is_off(value) && !is_any_of(value, {"1", "on", "yes", "true"})) return false;
  setting = !is_off(value);
  return true;
}

template <size_t Capacity>
bool set_text(os::Text<Capacity>& setting, std::string_view value) {
  if (value.size() > Capacity) return false;
  setting.clear() << value;
  return true;
}

struct Variable {
  std::string_view name;
  std::string_view accepts;
  bool (*set)(Settings&, std::string_view value);
};

using Value = std::string_view;

constexpr Variable variables[] = {
    {"MEMLOG_FILE", "a path of at most 4095 bytes", [](Settings& s, Value v) { return set_text(s.file, v); }},
    {"MEMLOG_INTERVAL", "a time from 100us to 1h, such as 10ms",
     [](Settings& s, Value v) {
       return set_within(s.interval_ns, text::parse_time_ns(v), 100'000, 3'600'000'000'000);
     }},
    {"MEMLOG_DEPTH", "a number of frames from 0 to 1024",
     [](Settings& s, Value v) { return set_within(s.depth, parse_count(v), 0, format::max_stack_frames); }},
    {"MEMLOG_FOLD", "auto, 0 or 1",
     [](Settings& s, Value v) {
       bool folds = false;
       if (!set_switch(folds, v)) return is_any_of(v, {"auto"});
       s.folding = folds ? Folding::always : Folding::never;
       return true;
     }},
    {"MEMLOG_SCRIPTS", "0 or 1", [](Settings& s, Value v) { return set_switch(s.records_scripts, v); }},
    {"MEMLOG_MAX_SIZE", "a size of at least 4KiB, such as 500M",
     [](Settings& s, Value v) {
       return set_within(s.max_bytes, text::parse_size_bytes(v), format::block_bytes, INT64_MAX);
     }},
    {"MEMLOG_CHILDREN", "0 or 1", [](Settings& s, Value v) { return set_switch(s.follows_children, v); }},
    {"MEMLOG_PAUSED", "0 or 1", [](Settings& s, Value v) { return set_switch(s.starts_paused, v); }},
    {"MEMLOG_SIGNAL", "USR1, USR2, HUP, INT, QUIT, ALRM, WINCH, PWR or RTMIN+N",
     [](Settings& s, Value v) {
       return is_off(v) || set_within(s.pause_signal, text::parse_users_signal(v), 1, NSIG);
     }},
    {"MEMLOG_SNAPSHOT", text::snapshot_plan_form,
     [](Settings& s, Value v) {
       const std::optional<text::SnapshotPlan> plan = text::parse_snapshot_plan(v);
       s.snapshots = plan.value_or(text::SnapshotPlan{});
       return plan.has_value();
     }},
    {"MEMLOG_SPANS", "comma-separated globs, at most 2048 bytes in all",
     [](Settings& s, Value v) { return set_text(s.span_globs, text::trimmed(v)); }},
    {"MEMLOG_CPU_HZ", "a number of samples a second from 0 to 10000",
     [](Settings& s, Value v) { return is_off(v) || set_within(s.cpu_hz, parse_count(v), 0, 10'000); }},
    {"MEMLOG_INSTRUCTIONS", "0 or 1",
     [](Settings& s, Value v) { return set_switch(s.counts_instructions, v); }},
    {"MEMLOG_SAMPLE", "a size of at most 1TiB, such as 512KiB, or off",
     [](Settings& s, Value v) {
       return is_off(v) || set_within(s.sample_bytes, text::parse_size_bytes(v), 0, 1ULL << 40);
     }},
};

}  // namespace

char** find_variable(char** environment, std::string_view name) {
  for (; *environment != nullptr; ++environment) {
    size_t same = 0;
    while (same < name.size() && (*environment)[same] == name[same]) ++same;
    if (same == name.size() && (*environment)[same] == '=') return environment;
  }
  return nullptr;
}

void read_settings(char** environment, Settings& settings, Complaints complaints) {
  for (const Variable& variable : variables) {
    char** entry = find_variable(environment, variable.name);
    const std::string_view value = entry != nullptr ? *entry + variable.name.size() + 1 : "";
    if (value.empty() || variable.set(settings, value) || complaints == Complaints::kept) continue;
    os::say({variable.name, "=", value, " is ignored: it takes ", variable.accepts});
  }
}

}  // namespace memlog
