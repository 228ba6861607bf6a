#include "recorder/names.h"

#include <atomic>
#include <cstring>
#include <new>

#include "os/map_once.h"
#include "text/glob.h"

namespace memlog {
namespace {

constexpr size_t bucket_count = 1 << 15;
/// Mapped one at a time: address space that is only reserved still counts against RLIMIT_AS and mlockall.
constexpr size_t block_bytes = 64 << 10;
constexpr size_t max_blocks = (32 << 20) / block_bytes;

struct Store {
  std::atomic<size_t> used_bytes;  // Counters only: they order nothing.
  std::atomic<uint32_t> count;
  /// Each release that adds a name pairs with the acquire of a lookup.
  std::atomic<const Name*> buckets[bucket_count];
  std::atomic<char*> blocks[max_blocks];
};

std::atomic<Store*> store;

/// Programs without scopes never map it.
Store* get_store() { return os::map_once(store, sizeof(Store)); }

uint32_t hash_of(std::string_view text) {
  uint32_t hash = 2166136261;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619;
  return hash;
}

char* allocate(Store& names, size_t size_bytes) {
  size_bytes = (size_bytes + alignof(Name) - 1) & ~(alignof(Name) - 1);
  size_t offset = 0;
  do {
    offset = names.used_bytes.fetch_add(size_bytes, std::memory_order_relaxed);
  } while (offset % block_bytes + size_bytes > block_bytes);
  if (offset / block_bytes >= max_blocks) return nullptr;
  char* block = os::map_once(names.blocks[offset / block_bytes], block_bytes);
  return block != nullptr ? block + offset % block_bytes : nullptr;
}

/// Paths too long to spell out on a small stack are matched by their last part alone.
bool path_matches(const Name& name, std::string_view globs) {
  char path[256];
  size_t start = sizeof path;
  for (const Name* part = &name; part != nullptr; part = part->parent) {
    if (part->size >= start) return false;
    start -= part->size;
    std::memcpy(path + start, part->text().data(), part->size);
    if (part->parent != nullptr) path[--start] = '/';
  }
  return text::any_glob_matches(globs, {path + start, sizeof path - start});
}

const Name* find_in(const Name* bucket, const Name* parent, uint32_t hash, std::string_view text) {
  for (const Name* name = bucket; name != nullptr; name = name->next_in_bucket) {
    if (name->hash == hash && name->parent == parent && name->text() == text) return name;
  }
  return nullptr;
}

}  // namespace

const Name* intern_name(const Name* parent, std::string_view text, std::string_view span_globs) {
  Store* names = get_store();
  if (names == nullptr) return nullptr;
  const uint32_t hash = hash_of(text);
  auto& bucket = names->buckets[(hash + (parent != nullptr ? parent->index * 40503 + 1 : 0)) % bucket_count];
  const Name* head = bucket.load(std::memory_order_acquire);
  if (const Name* known = find_in(head, parent, hash, text)) return known;
  for (const Name* part = parent; part != nullptr; part = part->parent) {
    if (part->hash == hash && part->text() == text) return part;
  }

  if (parent != nullptr && parent->depth == max_scope_depth) return nullptr;
  char* room = allocate(*names, sizeof(Name) + text.size());
  if (room == nullptr) return nullptr;
  auto* name = new (room) Name{};
  std::memcpy(room + sizeof(Name), text.data(), text.size());
  name->parent = parent;
  name->index = names->count.fetch_add(1, std::memory_order_relaxed) + 1;
  name->hash = hash;
  name->depth = parent != nullptr ? parent->depth + 1 : 1;
  name->size = static_cast<uint16_t>(text.size());
  name->is_span =
      !span_globs.empty() && (text::any_glob_matches(span_globs, text) || path_matches(*name, span_globs));
  do {
    if (const Name* raced = find_in(head, parent, hash, text)) return raced;
    name->next_in_bucket = head;
  } while (!bucket.compare_exchange_weak(head, name, std::memory_order_acq_rel, std::memory_order_acquire));
  return name;
}

bool has_names() { return store.load(std::memory_order_relaxed) != nullptr; }

}  // namespace memlog
