#include "read/trace/perf_map.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "format/layout.h"

namespace memlog {
namespace {

constexpr size_t nowhere = std::string_view::npos;
constexpr std::string_view blanks = " \t\r";

std::optional<uint64_t> take_hexadecimal(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  if (error != std::errc() || text.find_first_of(blanks) != 0) return std::nullopt;
  return value;
}

/// Removes `:NUMBER` from the end.
std::optional<uint32_t> take_last_number(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == nowhere) return std::nullopt;
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  text = text.substr(0, colon);
  return value;
}

std::string path_of_url(std::string_view url) {
  constexpr std::string_view scheme = "file://";
  if (!url.starts_with(scheme)) return std::string(url);
  std::string path;
  for (size_t at = scheme.size(); at < url.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = url.data() + at + 1;
    const bool is_escape = url[at] == '%' && at + 2 < url.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += is_escape ? static_cast<char>(byte) : url[at];
    if (is_escape) at += 2;
  }
  return path;
}

ScriptSymbol named(std::string_view language, std::string_view module, std::string_view function,
                   std::string_view signature) {
  ScriptSymbol found{std::string(module), {}};
  found.symbol.function = function;
  found.symbol.signature = signature;
  found.symbol.language = language;
  return found;
}

/// `JS:*keepFrame /srv/grow.js:2:19`. The mark after the kind is the tier, and either name may have spaces.
std::optional<ScriptSymbol> javascript_name(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find(':'));
  constexpr std::string_view kinds[] = {"JS",     "LazyCompile", "Function", "InterpretedFunction",
                                        "Script", "Eval"};
  if (kind == name || std::ranges::count(kinds, kind) == 0) return std::nullopt;
  name.remove_prefix(std::min(name.find_first_not_of("*~^+'", kind.size() + 1), name.size()));

  size_t space = std::min({name.find(" /"), name.find(" file://"), name.find(" node:")});
  if (space == nowhere) space = name.rfind(' ');
  std::string_view place = space != nowhere ? name.substr(space + 1) : "";
  const std::optional<uint32_t> last = take_last_number(place);
  const uint32_t line = take_last_number(place).value_or(last.value_or(0));
  const std::string file = path_of_url(place);
  const std::string_view function = space != 0 && !name.empty() ? name.substr(0, space) : "(anonymous)";
  ScriptSymbol found = named("javascript", file.empty() ? "[javascript]" : file, function, function);
  found.symbol.file = file;
  found.symbol.line = file.empty() ? 0 : line;
  return found;
}

/// `instance void [Shop] Shop.Cart::Add(int32)[OptimizedTier1]`. Types name their assemblies too, unspaced.
std::optional<ScriptSymbol> dotnet_name(std::string_view name) {
  const size_t colons = name.find("::");
  const size_t close = name.rfind("] ", colons);
  const size_t open = name.rfind(" [", close);
  if (colons == nowhere || close == nowhere || open == nowhere || name.starts_with("stub<") ||
      name.starts_with("Generate"))
    return std::nullopt;
  const std::string_view signature = name.substr(close + 2, name.rfind(')') - close - 1);
  std::string function(name.substr(close + 2, name.find('(', colons) - close - 2));
  function.replace(colons - close - 2, 2, ".");
  return named("dotnet", name.substr(open + 2, close - open - 2), function, signature);
}

/// `void shop.Cart.add(int)`, or from perf-map-agent `Lshop/Cart;::add`.
std::optional<ScriptSymbol> java_name(std::string_view name) {
  if (const size_t end = name.find(";::"); end != nowhere && name.starts_with('L')) {
    std::string function = std::string(name.substr(1, end - 1)).append(".").append(name.substr(end + 3));
    std::ranges::replace(function, '/', '.');
    return named("java", "[java]", function, function);
  }
  const size_t space = name.find(' ');
  const size_t open = name.find('(');
  if (space >= open || open == nowhere || !name.ends_with(')')) return std::nullopt;
  const std::string_view function = name.substr(space + 1, open - space - 1);
  if (function.find('.') == nowhere || function.find(' ') != nowhere || name.find(':') < space)
    return std::nullopt;
  return named("java", "[java]", function, name.substr(space + 1));
}

}  // namespace

void PerfMap::append(std::string_view text) {
  while (!text.empty()) {
    const size_t end = text.find('\n');
    line_ += text.substr(0, std::min(end, format::max_text_bytes - line_.size()));
    const size_t taken_bytes = end == nowhere ? text.size() : end + 1;
    text.remove_prefix(taken_bytes);
    size_bytes_ += taken_bytes;
    if (end == nowhere) return;
    add(line_, line_offset_);
    line_offset_ = size_bytes_;
    line_.clear();
  }
}

void PerfMap::add(std::string_view line, uint64_t offset) {
  constexpr uint64_t most_bytes = 1 << 30;
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  const std::optional<uint64_t> start = take_hexadecimal(line);
  const std::optional<uint64_t> size_bytes = start ? take_hexadecimal(line) : std::nullopt;
  const size_t first = line.find_first_not_of(blanks);
  if (!start || !size_bytes || *size_bytes > most_bytes || first == nowhere) return;
  const std::string_view name = line.substr(first, line.find_last_not_of(blanks) + 1 - first);
  entries_.emplace(*start, Entry{*size_bytes, offset, std::string(name)});
  largest_bytes_ = std::max(largest_bytes_, *size_bytes);
}

const std::string* PerfMap::name_at(uint64_t address, uint64_t then_bytes) const {
  const auto is_better = [&](const Entry& entry, const Entry& other) {
    return entry.offset < then_bytes ? other.offset >= then_bytes || entry.offset > other.offset
                                     : entry.offset < other.offset;
  };
  const Entry* best = nullptr;
  for (auto at = entries_.lower_bound(address - std::min(address, largest_bytes_));
       at != entries_.end() && at->first <= address; ++at) {
    if (address - at->first < at->second.size_bytes && (best == nullptr || is_better(at->second, *best)))
      best = &at->second;
  }
  return best != nullptr ? &best->name : nullptr;
}

ScriptSymbol parse_perf_name(std::string_view name) {
  for (const auto parse : {javascript_name, dotnet_name, java_name}) {
    if (std::optional<ScriptSymbol> found = parse(name)) return *std::move(found);
  }
  return named("generated", "[generated]", name, name);
}

}  // namespace memlog
