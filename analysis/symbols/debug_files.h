// Finds the separate files that hold a module's debug information. Each is checked against the module, and
// none is fetched from the network.
#pragma once

#include <memory>
#include <string_view>

#include "symbols/elf_file.h"

namespace memlog {

/// Looks in the build-id folders and in debuginfod's local cache. Null if there is none.
std::unique_ptr<ElfFile> find_by_build_id(std::string_view build_id);

/// Follows the binary's .gnu_debuglink. Null if there is none.
std::unique_ptr<ElfFile> find_by_debug_link(const ElfFile& binary);

/// The file in which dwz has put what `user` shares with others. Null if there is none.
std::unique_ptr<ElfFile> find_shared_debug_file(const ElfFile& user, const std::filesystem::path& name,
                                                std::string_view build_id);

}  // namespace memlog
