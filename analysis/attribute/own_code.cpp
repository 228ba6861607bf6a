#include "attribute/own_code.h"

#include <algorithm>

#include "text/glob.h"

namespace memlog {
namespace {

namespace fs = std::filesystem;

/// Programs, libraries, sources and scripts alike. /usr/local/bin, /usr/src and /opt are where people put
/// their own programs, in containers above all.
constexpr std::string_view installed_paths =
    // The system.
    "/bin/*, /sbin/*, /lib/*, /lib32/*, /lib64/*, /usr/bin/*, /usr/sbin/*, /usr/lib*, /usr/games/*, "
    "/usr/share/*,"
    "/usr/include/*, /usr/x86_64-linux-*, /usr/aarch64-linux-*, /usr/local/lib*, /usr/local/include/*, "
    "/usr/local/share/*, /snap/*,"
    "/var/lib/flatpak/*, linux-vdso*, [vdso],"
    // Toolchains and vendors' kits.
    "*/include/c++/*, */lib/gcc/*, */lib/clang/*, */adainclude/*, /rustc/*, /rust/deps/*, /usr/src/rustc-*,"
    "*/.rustup/*, /usr/local/rustup/*, /usr/local/go/*, /usr/local/cuda*, /opt/rh/*, /opt/ros/*, "
    "/opt/intel/*,"
    "/opt/nvidia/*, /opt/rocm*, /opt/java/*, /opt/hostedtoolcache/*, */Qt/?.*/gcc*,"
    // Package managers for any language.
    "/nix/store/*, /gnu/store/*, */.linuxbrew/*, */opt/spack/*, */.conan/*, */.conan2/*, */vcpkg_installed/*,"
    "*/vcpkg/installed/*, */_deps/*-src/*, */_deps/*-build/*, */.cache/bazel/*/external/*, */.asdf/*,"
    "*/mise/installs/*, /opt/conda/*, */anaconda?/*, */miniconda*/*, */miniforge*/*, */mambaforge/*,"
    "*/micromamba/*, */.conda/*, */.pixi/*, */conda-bld/*, /usr/local/src/conda/*,"
    // Those for one language.
    "*/site-packages/*, */dist-packages/*, */lib/python3.*, */lib64/python3.*, */.pyenv/*, */uv/python/*,"
    "*/node_modules/*, */.nvm/*, */.yarn/*, */cargo/registry/*, */.cargo/registry/*, */cargo/git/*, "
    "*/.cargo/git/*,"
    "*/go/pkg/mod/*, */.opam/*, */_opam/*, */.dub/packages/*, */gems/*/gems/*, */.rbenv/*, */.rvm/*, */.m2/*,"
    "*/.gradle/*, */.sdkman/*, */.nuget/*, */.dotnet/*, */.julia/*, */.cabal/*, */.ghcup/*,"
    // Scripts that are built into their runtime.
    "node:*, <frozen *";

/// The file names of runtimes, which are nobody's own wherever they have been unpacked.
constexpr std::string_view runtime_modules =
    "python, python?, python?.*, libpython*.so*, pypy*, node, nodejs, libnode.so*, deno, bun, ruby, "
    "libruby*.so*,"
    "perl, libperl.so*, php, php-fpm*, java, libjvm.so, libjava.so, libjli.so, libjimage.so, libnio.so, "
    "dotnet,"
    "libcoreclr.so, libclrjit.so, libhostfxr.so, libhostpolicy.so, libSystem.*.so, libm.so.*, libgomp*.so*,"
    "libQt?*.so*, System.*, Microsoft.*";

/// Functions of runtimes that are linked into the program or generated as it runs, and have no source file.
constexpr std::string_view runtime_functions =
    "caml_*, java.*, javax.*, jdk.*, sun.*, com.sun.*, kotlin.*, kotlinx.*, scala.*, clojure.*, groovy.*, "
    "System.*,"
    "Microsoft.*";

}  // namespace

/// conda's environments and Python's can be anywhere, and have a mark at their top.
bool OwnCode::is_in_environment(const fs::path& path) const {
  if (!path.is_absolute()) return false;
  for (fs::path folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (!text::any_glob_matches("bin, sbin, lib, lib64, libexec, include, share, *-conda-*",
                                folder.filename().native()))
      continue;
    const fs::path top = sysroot_.native() + folder.parent_path().native();
    std::error_code ignored;
    if (fs::exists(top / "conda-meta", ignored) || fs::exists(top / "pyvenv.cfg", ignored)) return true;
  }
  return false;
}

bool OwnCode::is_installed(const std::string& path) {
  const auto [entry, is_new] = installed_.try_emplace(path);
  if (!is_new) return entry->second;
  const fs::path normal = fs::path(path).lexically_normal();
  return entry->second =
             text::any_glob_matches(installed_paths, normal.native()) || is_in_environment(normal);
}

bool OwnCode::may_lie_in(ModuleId module) {
  if (module == ModuleId::none) return false;
  if (rules_.name_own_code()) return true;
  if (index_of(module) >= modules_.size()) modules_.resize(catalog_.modules.size());
  std::optional<bool>& verdict = modules_[index_of(module)];
  if (!verdict) {
    const std::string_view name = stacks_.module_name(module);
    verdict = !is_c_runtime(name) && !is_cpp_runtime(name) && !is_allocator_module(name) &&
              !text::any_glob_matches(runtime_modules, name) && !is_installed(catalog_.modules[module].path);
  }
  return *verdict;
}

bool OwnCode::has_any_module() {
  while (first_possible_module_ < catalog_.modules.size() &&
         !may_lie_in(static_cast<ModuleId>(first_possible_module_)))
    ++first_possible_module_;
  return first_possible_module_ < catalog_.modules.size();
}

/// A template, a crate or a static library that was compiled into the module.
bool OwnCode::is_library_source(const Call& call) {
  const Symbol& symbol = *call.symbol;
  if (symbol.file.empty()) return text::any_glob_matches(runtime_functions, symbol.function);
  // All of the C++ library is wrappers. This is a function that is placed by a line inlined into it.
  if (!symbol.inlined && symbol.file.find("/include/c++/") != std::string::npos) return false;
  return is_installed(symbol.file);
}

bool OwnCode::contains(const Call& call) {
  if (!may_lie_in(call.module) || call.wrapper != Wrapper::none || call.starts_thread() || call.is_stub())
    return false;
  if (!rules_.name_own_code()) return !is_library_source(call);
  const auto is_matched = [&](const Symbol& symbol, std::string_view module_path) {
    return std::ranges::any_of(rules_.matching(symbol, symbol.file, module_path), &Rule::names_own_code);
  };
  if (is_matched(*call.symbol, "")) return true;
  const bool is_script = call.origin != Call::Origin::native;
  return is_matched({}, stacks_.module_path(call.module)) && (is_script || !is_library_source(call));
}

const Call* OwnCode::call_at(LocationId location) {
  if (!may_lie_in(catalog_.locations[location].module)) return nullptr;
  for (const Call& call : stacks_.calls_at(location)) {
    if (contains(call)) return &call;
  }
  return nullptr;
}

const Call* OwnCode::innermost_call(StackId stack) {
  if (!has_any_module()) return nullptr;
  const Call* allocating = stacks_.allocating_call(stack);
  if (allocating != nullptr && contains(*allocating)) return allocating;
  const auto found =
      frames_.find(catalog_, stack, [&](LocationId location) { return call_at(location) != nullptr; });
  const Call* call = found ? call_at(*found) : nullptr;
  return call != nullptr && !stacks_.is_start(*call, stack) ? call : nullptr;
}

}  // namespace memlog
