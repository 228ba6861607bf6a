#include "attribute/wrapper_table.h"

namespace memlog {
namespace {

using enum WrapperSubject;
using enum Wrapper;

// clang-format off

// Stored baselines have the tags that these rows give, so they never change. Add to the latest edition.
constexpr WrapperRow first_edition[] = {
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

constexpr WrapperRow second_edition[] = {
  // Qt's containers, strings and smart pointers. Its library reaches their helpers by tail calls.
  {cpp_name, library, "QArrayData::*, QTypedArrayData::*, QArrayDataPointer::*, QListData::*, QList::*,"
                      "QListSpecialMethods*, QVector::*, QVarLengthArray::*, QVLABase::*, QQueue::*, QStack::*,"
                      "QLinkedList::*, QHash::*, QHashData::*, QHashNode::*, QHashPrivate::*, QMultiHash::*, QSet::*,"
                      "QMap::*, QMapData::*, QMapDataBase::*, QMapNode::*, QMultiMap::*, QCache::*,"
                      "QContiguousCache*, QBitArray::*, QString::*, QStringList::*, QStringRef::*, QStringView::*,"
                      "QStringBuilder::*, QLatin1String::*, QByteArray::*, QUtf8::*, QVariant::*, QtPrivate::*,"
                      "QSharedPointer::*, QtSharedPointer::*, QSharedDataPointer::*,"
                      "QExplicitlySharedDataPointer::*, qMallocAligned, qReallocAligned, qstrdup"},
  {cpp_name, library, "operator+", "libQt?Core.so*"},
  {source_file, library, "*/QtCore/q*.h, */corelib/tools/q*, */corelib/text/qstring*, */corelib/text/qbytearray*"},
  {module_unnamed, library, "libQt?Core.so*"},

  // GLib. The names are for programs that link it statically.
  {module, library, "libglib-2.0.so*"},
  {c_name, library, "g_array_*, g_ptr_array_*, g_byte_array_*, g_bytes_*, g_hash_table_*, g_list_*, g_slist_*,"
                    "g_queue_*, g_tree_*, g_sequence_*, g_string_*, g_str*, g_vasprintf, g_slice_*, g_rc_box_*,"
                    "g_atomic_rc_box_*, g_aligned_alloc*"},
  {inlined_file, library, "*/glib-2.0/glib/*.h"},

  // LLVM's ADT and arenas.
  {cpp_name, library, "llvm::Small*, llvm::DenseMap*, llvm::DenseSet*, llvm::detail::DenseSet*, llvm::StringMap*,"
                      "llvm::StringSet::*, llvm::SetVector::*, llvm::MapVector::*, llvm::BitVector::*,"
                      "llvm::SparseBitVector::*, llvm::SparseSet::*, llvm::FoldingSet*, llvm::TinyPtrVector::*,"
                      "llvm::IndexedMap::*, llvm::IntervalMap::*, llvm::ValueMap::*, llvm::StringSaver::*,"
                      "llvm::Twine::str, llvm::StringRef::str, llvm::raw_svector_ostream::*,"
                      "llvm::raw_string_ostream::*"},
  {cpp_name, allocator, "llvm::safe_*alloc, llvm::allocate_buffer, llvm::MallocAllocator::*, llvm::AllocatorBase::*,"
                        "llvm::*BumpPtrAllocator*, llvm::*Recycl*::?llocate"},
  {inlined_file, library, "*/include/llvm*/ADT/*"},

  // TBB's allocators and containers. Its algorithms are no wrappers: the program's code is inlined into them.
  {module, allocator, "libtbbmalloc*.so*"},
  {c_name, allocator, "scalable_*alloc, scalable_posix_memalign"},
  {cpp_name, allocator, "tbb::*allocat*, tbb::*::NFS_Allocate, rml::pool_*alloc, rml::internal::*"},
  {cpp_name, library, "tbb::*concurrent_*, tbb::*::segment_table::*, tbb::*::hash_map_base::*, tbb::*::micro_queue::*,"
                      "tbb::*::try_call_proxy::*, tbb::*enumerable_thread_specific::*, tbb::*::ets_base::*"},

  // HotSpot.
  {cpp_name, allocator, "os::malloc, os::realloc, os::strdup*, AllocateHeap, ReallocateHeap, NMTPreInit*, Arena::*,"
                        "ChunkPool::*, ResourceArea::*, resource_*allocate_bytes, GrowableArray*, ArrayAllocator::*,"
                        "*ArrayAllocator::allocate*, os::*reserve_memory*, os::*commit_memory*, os::*map_memory*,"
                        "anon_mmap*, Reserved*Space::*, VirtualSpace::*", "libjvm.so"},

  // V8, and the allocator that Node gives it.
  {cpp_name, allocator, "v8::internal::Zone::*, v8::internal::ZoneList::*, v8::internal::ZoneVector::*,"
                        "v8::internal::AccountingAllocator::*, v8::internal::*AllocWithRetry,"
                        "v8::internal::AllocAtLeastWithRetry, v8::internal::NewArray, v8::internal::StrDup,"
                        "v8::internal::StrNDup, v8::base::Malloc, v8::base::Calloc, v8::base::Realloc,"
                        "v8::base::AlignedAlloc, v8::base::SmallVector::*, v8::base::OS::Allocate*,"
                        "v8::base::OS::SetPermissions, v8::base::OS::RecommitPages, v8::base::*PageAllocator::*,"
                        "v8::internal::AllocatePages, v8::internal::SetPermissions, v8::internal::VirtualMemory::*,"
                        "v8::internal::MemoryAllocator::*, v8::internal::Heap::AllocateExternalBackingStore,"
                        "v8::internal::BackingStore::*Allocate*, v8::ArrayBuffer::NewBackingStore*,"
                        "v8::*ArrayBufferAllocator::*, node::*ArrayBufferAllocator::*, node::*Malloc, node::*Calloc,"
                        "node::*Realloc, node::MaybeStackBuffer::*"},

  // Fortran.
  {module, library, "libgfortran*.so*, libflang*.so*"},
  {c_name, library, "_gfortran_*, _gfortrani_*, _FortranA*"},

  // Ada, whose generic containers take the name of the package that instantiates them.
  {module, library, "libgnat*.so*, libgnarl*.so*"},
  {c_name, library, "__gnat_*, system.*, ada.*, gnat.*, system__*, ada__*, gnat__*"},
  {source_file, library, "*/adainclude/*"},

  // OCaml. Its start-up works for nobody else.
  {c_name, none,    "caml_init_*, caml_startup*, caml_main"},
  {c_name, invoker, "caml_program, caml_start_program, caml_callback*, caml_c_call*, caml_apply*, caml_curry*"},
  {c_name, library, "caml_*, expand_heap, realloc_generic_table, realloc_mark_stack, alloc_custom_gen,"
                    "intern_alloc*, Stdlib.*, Stdlib__*, Camlinternal*, camlStdlib*, camlCamlinternal*"},

  // D.
  {module, library, "libgphobos.so*, libgdruntime.so*, libphobos2*.so*, libdruntime*.so*"},
  {c_name, library, "_d_new*, _d_alloc*, _d_array*, gc_malloc, gc_calloc, gc_qalloc, gc_realloc, core.internal.*,"
                    "core.memory.*, core.lifetime.*, rt.lifetime.*, rt.aaA.*, std.array.*, std.container.*"},

  // Rust. A v0 name has the actual type where a legacy one has `T`.
  {rust_method, allocator, "core::alloc::global::GlobalAlloc::*"},
  {rust_method, invoker, "core::ops::function::*"},
  {rust_method, library, "alloc::*::Spec*, alloc::*::ConvertVec::*, *::to_vec_in::ConvertVec::*,"
                         "alloc::string::ToString::*, alloc::borrow::ToOwned::*, core::convert::Into::*,"
                         "core::convert::TryInto::*, core::iter::*::Iterator::collect, std::io::Read::read_to_*"},
  {source_file, library, "/rustc/*, /rust/deps/*, /usr/src/rustc-*, */rustlib/src/rust/library/*"},

  // FFmpeg's buffers.
  {c_name, allocator, "av_buffer_*, av_fast_*alloc*, av_fast_padded_malloc*, av_dynarray*, av_frame_get_buffer,"
                      "av_image_alloc, av_samples_alloc*, av_new_packet, av_grow_packet, av_packet_make_*,"
                      "av_fifo_alloc*, av_fifo_grow*, av_fifo_realloc*, av_refstruct_*, ff_refstruct_*"},
  {c_name, allocator, "pool_alloc_buffer, buffer_create, get_video_buffer, get_audio_buffer, packet_alloc,"
                      "avcodec_default_get_buffer2, ff_get_buffer, ff_thread_get_buffer", "libav*.so*"},

  // ImageMagick and GraphicsMagick.
  {c_name, allocator, "Acquire*Memory, Resize*Memory, AcquireString, AcquireStringInfo, ConstantString, CloneString,"
                      "MapBlob, Magick*alloc*, _Magick*alloc*", "lib*Magick*.so*"},

  // libpng.
  {c_name, allocator, "png_malloc*, png_calloc, png_realloc_array, png_zalloc, png_create_struct*"},

  // PostgreSQL's memory contexts and string buffers, and its clients' checked allocators.
  {c_name, allocator, "palloc_*, palloc0_*, repalloc_*, repalloc0, SPI_palloc, SPI_repalloc, psprintf, pg_malloc*,"
                      "pg_realloc, AllocSetAlloc*, GenerationAlloc*, GenerationRealloc, SlabAlloc, SlabAllocFromNewBlock,"
                      "BumpAlloc, BumpAllocLarge, BumpAllocFromNewBlock, AllocSetContextCreate*,"
                      "GenerationContextCreate, SlabContextCreate, BumpContextCreate, enlargeStringInfo,"
                      "initStringInfo, makeStringInfo, appendStringInfo*, appendBinaryStringInfo*, DynaHashAlloc"},

  // NumPy.
  {c_name, allocator, "PyDataMem_*, npy_alloc_cache*, _npy_alloc_cache"},
};
// clang-format on

}  // namespace

std::span<const WrapperRow> wrapper_rows_of(TagEdition edition) {
  if (edition == TagEdition::first) return first_edition;
  return second_edition;
}

}  // namespace memlog
