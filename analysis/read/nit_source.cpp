#include "read/nit_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

#include "read/limits.h"
#include "text/quantities.h"

namespace memlog {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// A line's meaning. `problem` is null unless it is malformed.
struct Line {
  enum class Kind : uint8_t { blank, time, allocation, free } kind = Kind::blank;
  uint64_t value = 0;  ///< Nanoseconds or bytes.
  std::string_view tag;
  const char* problem = nullptr;
};

Line malformed(const char* problem) { return {Line::Kind::blank, 0, {}, problem}; }

Line parse_time(std::string_view text) {
  std::string number(text::trimmed(text));
  std::ranges::replace(number, ',', '.');  // Nit's printf follows the locale.
  double time_ms = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), time_ms);
  if (error != std::errc() || end != number.data() + number.size() || !(time_ms >= 0)) {
    return malformed("expected a time in milliseconds after '#'");
  }
  if (time_ms * 1e6 > static_cast<double>(limits::max_time_ns)) {
    return malformed("the time is past the limit of 10 years");
  }
  return {Line::Kind::time, static_cast<uint64_t>(std::llround(time_ms * 1e6)), {}, nullptr};
}

bool is_separator(char c) { return c == '\t' || c == ' '; }

/// False if there were none.
bool skip_separators(const char*& at, const char* end) {
  const char* start = at;
  while (at != end && is_separator(*at)) ++at;
  return at != start;
}

[[gnu::always_inline]] inline Line parse_line(std::string_view text) {
  // Logs that were joined with cat have a mark at the start of each.
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  text = text::trimmed(text);
  if (text.empty()) return {};
  if (text.front() == '#') return parse_time(text.substr(1));
  if (text.front() != '+' && text.front() != '-')
    return malformed("expected a line that starts with #, + or -");

  const char* at = text.data() + 1;
  const char* end = text.data() + text.size();
  if (!skip_separators(at, end) || *at < '0' || *at > '9')
    return malformed("expected a tab and a size in bytes");
  uint64_t size_bytes = 0;
  for (; at != end && *at >= '0' && *at <= '9'; ++at) {
    size_bytes = size_bytes * 10 + static_cast<uint64_t>(*at - '0');
    if (size_bytes > limits::max_size_bytes) return malformed("the size is past the limit of 256 TiB");
  }
  if (!skip_separators(at, end)) return malformed("expected a whole number of bytes, a tab and a tag");
  return {text.front() == '+' ? Line::Kind::allocation : Line::Kind::free, size_bytes, {at, end}, nullptr};
}

/// The start of a line, fit for a terminal.
std::string excerpt(std::string_view line) {
  constexpr size_t shown_bytes = 40;
  std::string shown;
  for (const char c : text::trimmed(line).substr(0, shown_bytes)) {
    shown += c == '\t' ? ' ' : (c < ' ' || c > '~' ? '?' : c);
  }
  return line.size() > shown_bytes ? shown + "..." : shown;
}

/// Of the length and the end, where names that share a module differ.
size_t quick_hash_of(std::string_view tag) {
  uint64_t end = 0;
  if (tag.size() >= sizeof end) {
    std::memcpy(&end, tag.data() + tag.size() - sizeof end, sizeof end);
  } else {
    for (const char c : tag) end = end << 8 | static_cast<uint8_t>(c);
  }
  return ((end + tag.size()) * 0x9e37'79b9'7f4a'7c15ULL) >> 55;
}

class NitSource final : public Source {
 public:
  explicit NitSource(InputFile input) : Source(std::move(input)), size_bytes_(file().size_bytes()) {}

  void rewind(EventWriter& out) override {
    pass_ = {};
    ProcessInfo info;
    info.command = {file().path().filename().string()};
    info.allocator = "nit";
    // The format has no record of an end, so the end of the file is taken for one.
    info.ended = Ending::exit;
    const ProcessId process = out.interner().process(this, 0);
    out.interner().describe(process, info);
    thread_ = out.interner().thread(process, 0);
  }

  std::optional<uint64_t> read_until(uint64_t limit_ns, EventWriter& out) override {
    if (pass_.ended) return std::nullopt;
    if (!std::exchange(pass_.started, true)) out.push({.thread = thread_, .kind = EventKind::process_start});
    pass_.recent_tags.resize(recent_tag_count);
    out.advance_time(pass_.time_ns);
    for (std::string_view text; next_line(text, out);) {
      const Line line = parse_line(text);
      if (line.problem != nullptr) {
        reject(text, line.problem);
      } else if (line.kind == Line::Kind::time) {
        pass_.time_ns = line.value;
        if (line.value > limit_ns) return line.value;
        out.advance_time(line.value);
      } else if (line.kind != Line::Kind::blank) {
        const bool frees = line.kind == Line::Kind::free;
        out.push({.value = line.value,
                  .site = site_of(line.tag, out.interner()),
                  .thread = thread_,
                  .kind = frees ? EventKind::free_by_tag : EventKind::allocate_by_tag});
      }
    }
    out.push({.thread = thread_, .kind = EventKind::process_end});
    pass_.ended = true;
    pass_.buffer = std::vector<char>();
    pass_.recent_tags = std::vector<RecentTag>();
    return std::nullopt;
  }

  void summarize(Findings& findings) const override {
    if (!pass_.was_cut) return;
    findings.warn(Findings::Severity::lost_events,
                  fmt::format("{} is cut off in line {}; the report covers the lines before it",
                              file().path().string(), pass_.line_number));
  }

 private:
  /// Spares nearly every line the hashing of its whole tag, which would take a third of the time.
  struct RecentTag {
    std::string text;
    SiteId site = SiteId::unknown;
  };
  static constexpr size_t recent_tag_count = 512;

  struct Pass {
    std::vector<RecentTag> recent_tags;
    std::vector<char> buffer;
    std::string_view unread;  // Within the buffer.
    uint64_t offset = 0;      // Of the first byte that isn't in the buffer yet.
    uint64_t line_number = 0;
    uint64_t time_ns = 0;
    bool started = false;
    bool line_is_unterminated = false;
    bool was_cut = false;
    bool ended = false;
  };

  bool next_line(std::string_view& line, EventWriter& out) {
    size_t size = pass_.unread.find('\n');
    if (size == std::string_view::npos) {
      refill(out);
      if (pass_.unread.empty()) return false;
      size = std::min(pass_.unread.find('\n'), pass_.unread.size());
      pass_.line_is_unterminated = size == pass_.unread.size();
    }
    ++pass_.line_number;
    line = pass_.unread.substr(0, size);
    if (size > limits::max_line_bytes) fail(line, "the line is longer than the limit of 64 KiB");
    pass_.unread.remove_prefix(std::min(size + 1, pass_.unread.size()));
    return true;
  }

  void refill(EventWriter& out) {
    pass_.buffer.resize(std::min<uint64_t>(size_bytes_, 2 * limits::max_line_bytes));
    const size_t kept = pass_.unread.size();
    if (kept > 0) std::memmove(pass_.buffer.data(), pass_.unread.data(), kept);
    const size_t wanted = std::min<uint64_t>(pass_.buffer.size() - kept, size_bytes_ - pass_.offset);
    const size_t added = file().read_at(pass_.offset, pass_.buffer.data() + kept, wanted);
    pass_.offset += added;
    pass_.unread = {pass_.buffer.data(), kept + added};
    out.count_read(added);
  }

  void reject(std::string_view line, const char* problem) {
    // Nit's output is buffered, so the log of a killed program stops in mid-line.
    const std::string whole(line);
    const bool could_go_on =
        parse_line(whole + "\t1\tx").problem == nullptr || parse_line(whole + "1").problem == nullptr;
    if (!pass_.line_is_unterminated || !could_go_on) fail(line, problem);
    pass_.was_cut = true;
  }

  [[noreturn]] void fail(std::string_view line, const char* problem) const {
    fail_on(file().path(), fmt::format("line {}: {}: \"{}\"", pass_.line_number, problem, excerpt(line)));
  }

  SiteId site_of(std::string_view tag, Interner& interner) {
    RecentTag& recent = pass_.recent_tags[quick_hash_of(tag) % recent_tag_count];
    if (recent.text != tag) {
      recent.text = tag;
      recent.site = tag == "?" ? SiteId::unknown : interner.site({.tag = interner.name(tag)});
    }
    return recent.site;
  }

  uint64_t size_bytes_;  // Fixed, so that every pass gives the same events.
  ThreadId thread_{};
  Pass pass_;
};

}  // namespace

NitLikeness nit_likeness(std::string_view start) {
  size_t good = 0;
  size_t bad = 0;
  while (!start.empty()) {
    const size_t size = std::min(start.find_first_of("\r\n"), start.size());
    const Line line = parse_line(start.substr(0, size));
    // A log may begin with a line that is past a limit, and should be told so.
    if (line.kind != Line::Kind::blank || start.starts_with("+\t")) {
      ++good;
    } else if (line.problem != nullptr) {
      ++bad;
    }
    start.remove_prefix(std::min(size + 1, start.size()));
  }
  if (good == 0) return NitLikeness::none;
  return good >= bad ? NitLikeness::most_lines : NitLikeness::some_lines;
}

std::unique_ptr<Source> open_nit_log(InputFile file) { return std::make_unique<NitSource>(std::move(file)); }

}  // namespace memlog
