#include "attribute/suppressions.h"

#include <algorithm>

#include "attribute/config_lines.h"
#include "text/glob.h"

namespace memlog {
namespace {

/// Entry points of the C runtime whose blocks the program can't free.
constexpr std::string_view c_runtime_keepers =
    // Stream buffers. A stream that is never closed still shows, as the block that fopen returned.
    "_IO_file_doallocate, _IO_wfile_doallocate,"
    // Locale, time zone and message data.
    "setlocale, tzset, __tz_convert, localtime, localtime_r, gmtime, gmtime_r, mktime, ctime, ctime_r, "
    "__tzfile_read,"
    "textdomain, bindtextdomain, bind_textdomain_codeset, __dcigettext, strerror_l, strsignal, "
    "__gconv_load_conf,"
    "__wcsmbs_load_conv,"
    // The name service's configuration and static results.
    "getpwnam*, getpwuid*, getgrnam*, getgrgid*, gethostbyname*, getservbyname*, getprotobyname*, __nss_*,"
    "__resolv_conf_*, __resolv_context_*,"
    // Bookkeeping for exit, threads and the loader.
    "__cxa_atexit, __new_exitfn, __cxa_thread_atexit_impl, __register_atfork, pthread_setspecific, dlerror, "
    "_dlerror_run, dlopen, dlsym";

/// The same in the C++ and Rust libraries, which may be linked into the program.
constexpr std::string_view library_keepers =
    "_GLOBAL__sub_I_eh_alloc.cc, std::ios_base::sync_with_stdio,"
    "std::rt::init, std::rt::lang_start_internal, std::io::stdio::stdout*, std::io::stdio::stdin,"
    "std::io::stdio::cleanup*";

bool is_loader(std::string_view module_name) { return module_name.starts_with("ld-linux"); }

std::vector<std::string> read_patterns(std::span<const std::filesystem::path> files) {
  // LeakSanitizer's reports give this to the functions that it stands in for, and people copy it from there.
  constexpr std::string_view interceptor_prefix = "__interceptor_";
  std::vector<std::string> patterns;
  for (const std::filesystem::path& file : files) {
    for (const ConfigLine& line : read_config_lines(file)) {
      const std::string_view text = line.text;
      const size_t colon = text.find(':');
      if (colon == std::string_view::npos || !is_keyword(without_blanks(text.substr(0, colon)), "leak")) {
        line.reject("expected leak:PATTERN");
      }
      std::string_view pattern = without_blanks(text.substr(colon + 1));
      if (pattern.empty()) line.reject("expected a pattern after 'leak:'");
      if (pattern.starts_with(interceptor_prefix) && pattern != interceptor_prefix)
        pattern.remove_prefix(interceptor_prefix.size());
      patterns.emplace_back(pattern);
    }
  }
  return patterns;
}

/// What follows a `$` counts for nothing.
std::vector<std::string_view> significant_parts(const std::vector<std::string>& patterns) {
  std::vector<std::string_view> parts;
  for (const std::string_view pattern : patterns) parts.push_back(pattern.substr(0, pattern.find('$')));
  return parts;
}

}  // namespace

bool suppression_matches(std::string_view pattern, std::string_view name) {
  if (name.empty()) return false;
  bool at_start = pattern.starts_with('^');
  if (at_start) pattern.remove_prefix(1);
  const bool at_end = pattern.find('$') != std::string_view::npos;
  pattern = pattern.substr(0, pattern.find('$'));

  for (size_t star = 0; (star = pattern.find('*')) != std::string_view::npos; at_start = false) {
    const size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos || (at_start && found != 0)) return false;
    name.remove_prefix(found + star);
    pattern.remove_prefix(star + 1);
  }
  if (at_start) return at_end ? name == pattern : name.starts_with(pattern);
  return at_end ? name.ends_with(pattern) : name.find(pattern) != std::string_view::npos;
}

Suppressions::Suppressions(std::span<const std::filesystem::path> files)
    : patterns_(read_patterns(files)), index_(significant_parts(patterns_), "*^") {}

bool Suppressions::cover(std::string_view name) const {
  return std::ranges::any_of(index_.candidates(name),
                             [&](uint32_t place) { return suppression_matches(patterns_[place], name); });
}

bool Suppressions::cover_entry(std::string_view name) const {
  if (!name.starts_with("operator new")) return cover(name);
  // Compilers differ on the space before the brackets.
  const std::string function = name.ends_with("[]") ? "operator new[]" : "operator new";
  return cover(function) || cover(function + "(unsigned long)");
}

bool is_runtime_block(CallStacks& stacks, StackId stack) {
  bool kept = false;
  const Call* callee = nullptr;
  stacks.find(stack, [&](const Call& call) {
    const std::string_view module = stacks.module_name(call.module);
    if (is_loader(module)) {
      // The loader's own tables, or the C++ library's start-up, which sets aside memory for exceptions. A
      // wrapper here was reached by a tail call from one of the program's constructors.
      kept = callee == nullptr || callee->wrapper == Wrapper::none;
      return true;
    }
    kept = text::any_glob_matches(call.in_c_runtime ? c_runtime_keepers : library_keepers,
                                  call.symbol->function);
    const bool is_runtime = call.in_c_runtime || is_cpp_runtime(module) || call.wrapper != Wrapper::none;
    // Past this one, Rust's start-up is running the program.
    const bool runs_program = call.symbol->function.find("__rust_begin_short_backtrace") != std::string::npos;
    if (!is_allocator_module(module)) callee = &call;
    return kept || !is_runtime || runs_program;
  });
  return kept;
}

}  // namespace memlog
