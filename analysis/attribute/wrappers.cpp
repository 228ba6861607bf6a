#include "attribute/wrappers.h"

#include "symbols/cpp_names.h"
#include "text/glob.h"

namespace memlog {
namespace {

/// What a row's globs are matched against. Names have no return type and no template arguments.
enum class Subject : uint8_t {
  c_name,        ///< A name in no namespace or class.
  cpp_name,      ///< Any name but Rust's.
  rust_name,     ///< For a trait's method, the type and the trait must both match.
  inlined_file,  ///< Brief debug information (-g1) leaves the namespace out of an inlined function's name.
};

struct WrapperRow {
  Subject subject;
  Wrapper kind;
  std::string_view globs;
};

using enum Subject;
using enum Wrapper;

// The first row that matches decides.
// clang-format off
constexpr WrapperRow wrapper_table[] = {
  // The C library: what returns memory that its caller must release.
  {c_name, allocator, "malloc, calloc, realloc, reallocarray, memalign, posix_memalign, aligned_alloc, valloc,"
                      "pvalloc, mmap, mmap64, mremap, *strdup, *strndup, *wcsdup, *memdup, asprintf, vasprintf,"
                      "__asprintf_chk, __vasprintf_*, getline, getdelim, realpath, __realpath_chk, getcwd,"
                      "canonicalize_file_name, get_current_dir_name, fopen, fopen64, __fopen_internal, fdopen,"
                      "opendir, fdopendir, opendir_tail, __alloc_dir, _obstack_*, __libc_dynarray_*,"
                      "__libc_scratch_buffer_*, __libc_alloc_buffer_*"},
  // No block is allocated inside these, but CPU samples fall there.
  {c_name, allocator, "free, munmap"},
  {cpp_name, allocator, "operator delete, operator delete[]"},
  {c_name, invoker,   "qsort, qsort_r"},
  {c_name, allocator, "memlog_pool_alloc"},
  // Checked allocators, as in gnulib, libiberty, git and bash.
  {c_name, allocator, "x*alloc, xmallocz, xreallocarray, xmemdupz, xasprintf, xvasprintf, do_xmalloc, sh_x*alloc,"
                      "emalloc, ecalloc, erealloc"},

  // C++.
  {cpp_name, allocator, "operator new, operator new[], *::operator new, *::operator new[],"
                        "__cxa_allocate_exception, __cxa_allocate_dependent_exception"},
  {cpp_name, invoker,   "std::thread::_*, std::__thread_*, std::_Function_handler::_M_invoke, std::__invoke*,"
                        "std::invoke, std::function::operator(), std::__function::*::operator(), std::_Bind*,"
                        "std::call_once*, std::__call_once*, std::once_flag::*, std::__future_base::*"},
  {cpp_name, library,   "std::*, __gnu_cxx::*, __gnu_pbds::*, boost::container::*, boost::unordered::*,"
                        "absl::*container_internal::*"},
  {inlined_file, library, "*/include/c++/*, */include/*/c++/*"},

  // Rust.
  {c_name, allocator,    "__rust_*alloc*, __rdl_*alloc*, __rg_*alloc*"},
  {rust_name, allocator, "__rustc::*"},
  {rust_name, invoker,   "std::rt::*, std::panic*, std::thread::*, std::*::thread_start, core::ops::function::*,"
                         "std::*::__rust_begin_short_backtrace*"},
  {rust_name, library,   "alloc::*, core::*, std::*, hashbrown::*"},
  {inlined_file, library, "/rustc/*, /rust/deps/*, /usr/src/rustc-*"},

  // Python.
  {c_name, allocator, "PyMem_*, _PyMem_*, PyObject_?alloc, PyObject_Realloc, _PyObject_?alloc, _PyObject_Realloc,"
                      "_PyObject_*New, _PyObject_*NewVar, _PyObject_GC_*alloc, _PyObject_GC_Alloc,"
                      "_PyObject_GC_Resize, PyType_GenericAlloc, PyType_GenericNew, _PyType_AllocNoTrack, gc_alloc,"
                      "_PyObject_Arena*, _PyObject_VirtualAlloc, pymalloc_*alloc, allocate_from_new_pool"},
  // Perl.
  {c_name, allocator, "Perl_safesys*, Perl_savepv*, Perl_savesvpv, Perl_saveshared*, Perl_?alloc, Perl_realloc,"
                      "Perl_sv_grow, Perl_sv_grow_fresh"},
  // SQLite.
  {c_name, allocator, "sqlite3*Malloc*, sqlite3*Realloc*, sqlite3_malloc*, sqlite3_realloc*, sqlite3DbStr*Dup,"
                      "sqlite3DbSpanDup, dbMallocRawFinish, dbReallocFinish, mallocWithAlarm"},
  // jq.
  {c_name, allocator, "jv_mem_*, jq_yy*alloc"},
  // Redis and its strings.
  {c_name, allocator, "zalloc, z?alloc*, zrealloc*, ztry*alloc*, RM_Alloc, RM_TryAlloc, RM_Calloc, RM_Realloc,"
                      "RM_Strdup, hi_?alloc, hi_realloc, sds_malloc, sds_realloc, _sdsnewlen, sdsnewlen, sdsnew,"
                      "sdstrynewlen, sdsempty, sdsdup, _sdsMakeRoomFor, sdsMakeRoomFor*, sdscatlen"},
  // GCC's collected heap, and binutils.
  {c_name, allocator, "ggc_internal_*alloc, ggc_alloc*, ggc_cleared_*alloc*, ggc_vec_alloc, ggc_realloc,"
                      "mempool_obstack_chunk_alloc, _objalloc_alloc, bfd_alloc, bfd_?alloc, bfd_zmalloc,"
                      "bfd_realloc, bfd_hash_allocate"},
  {cpp_name, allocator, "va_gc::reserve, va_heap::reserve, xcallocator::data_alloc"},
  // GLib, OpenSSL, libxml2, FFmpeg, libuv, nginx, PostgreSQL, Ruby, Lua and flex.
  {c_name, allocator, "g_malloc*, g_realloc*, g_try_*alloc*, g_slice_alloc*, g_memdup2, g_strdup_*printf,"
                      "CRYPTO_?alloc, CRYPTO_realloc, CRYPTO_clear_realloc, xmlStrdup, xmlStrndup, av_?alloc*,"
                      "av_realloc*, uv__?alloc, uv__realloc*, ngx_alloc, ngx_calloc, ngx_memalign, ngx_p*alloc*,"
                      "palloc, palloc0, repalloc, MemoryContextAlloc*, AllocSet*lloc, ruby_x*alloc*,"
                      "objspace_x*alloc*, luaM_*, l_alloc, yyalloc, yyrealloc"},
};
// clang-format on

constexpr std::string_view allocator_modules =
    "libjemalloc.so*, libtcmalloc*.so*, libmimalloc*.so*, libmemlog.so*";

Wrapper first_match(Subject subject, std::string_view text) {
  for (const WrapperRow& row : wrapper_table) {
    if (row.subject == subject && text::any_glob_matches(row.globs, text)) return row.kind;
  }
  return none;
}

/// Rust spells methods `<Type as Trait>::method` and `<Type>::method`. Such a method is the library's only
/// if the program has supplied neither the type nor the trait.
Wrapper rust_method_kind(std::string_view name) {
  const TemplateName method = split_template(name);
  if (method.arguments.empty()) return none;
  const std::string owners = without_template_arguments(method.arguments.front());
  const size_t as = owners.find(" as ");
  std::string_view type = std::string_view(owners).substr(0, as);
  for (const std::string_view prefix : {"&", "*const ", "*", "mut ", "dyn ", "["}) {
    if (type.starts_with(prefix)) type.remove_prefix(prefix.size());
  }
  // Without a path it is built in, like `str`, or a parameter, like `T`. Slices have the library's methods.
  const bool is_library_type = type.find("::") == std::string_view::npos ||
                               first_match(rust_name, type) != none || owners.starts_with('[');
  if (!is_library_type) return none;
  return as == std::string::npos ? library : first_match(rust_name, std::string_view(owners).substr(as + 4));
}

Wrapper kind_by_name(const Symbol& symbol) {
  if (symbol.rust && symbol.function.starts_with('<')) return rust_method_kind(symbol.function);
  const std::string name = without_template_arguments(symbol.function);
  if (symbol.rust) return first_match(rust_name, name);
  const Wrapper kind = first_match(cpp_name, name);
  return kind == none && name.find("::") == std::string::npos ? first_match(c_name, name) : kind;
}

}  // namespace

Wrapper wrapper_kind(const Symbol& symbol) {
  if (symbol.signature.empty()) return none;
  const Wrapper kind = kind_by_name(symbol);
  return kind == none && symbol.inlined ? first_match(inlined_file, symbol.file) : kind;
}

bool is_c_runtime(std::string_view module_name) {
  return text::any_glob_matches("libc.so.*, ld-linux*.so.*, libnss_*.so.*", module_name);
}

bool is_cpp_runtime(std::string_view module_name) {
  return text::any_glob_matches("libstdc++.so.*, libc++.so.*, libc++abi.so.*, libgcc_s.so.*", module_name);
}

bool is_allocator_module(std::string_view module_name) {
  return text::any_glob_matches(allocator_modules, module_name);
}

}  // namespace memlog
