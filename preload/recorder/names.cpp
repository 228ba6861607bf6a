#include "recorder/names.h"

#include <atomic>
#include <cstring>
#include <new>

#include "os/memory.h"
#include "text/glob.h"

namespace memlog {
namespace {

constexpr size_t bucket_count = 1 << 15;
constexpr size_t arena_bytes = 32 << 20;

struct Store {
  std::atomic<size_t> used_bytes;  // Counters only: they order nothing.
  std::atomic<uint32_t> count;
  /// Each release that adds a name pairs with the acquire of a lookup.
  std::atomic<const Name*> buckets[bucket_count];
  alignas(Name) char arena[arena_bytes];
};

std::atomic<Store*> store;  // Published once, already zeroed by the kernel.

/// Programs without scopes never map it.
Store* get_store() {
  Store* held = store.load(std::memory_order_relaxed);
  if (held != nullptr) [[likely]]
    return held;
  auto* fresh = static_cast<Store*>(os::reserve_private(sizeof(Store)));
  if (fresh == nullptr || store.compare_exchange_strong(held, fresh, std::memory_order_relaxed)) return fresh;
  os::unmap_reserved(fresh, sizeof(Store));
  return held;
}

uint32_t hash_of(std::string_view text) {
  uint32_t hash = 2166136261;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619;
  return hash;
}

char* allocate(Store& names, size_t size_bytes) {
  size_bytes = (size_bytes + alignof(Name) - 1) & ~(alignof(Name) - 1);
  const size_t offset = names.used_bytes.fetch_add(size_bytes, std::memory_order_relaxed);
  if (offset + size_bytes > arena_bytes) return nullptr;
  os::count_touched(static_cast<int64_t>(size_bytes));
  return names.arena + offset;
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
  name->index = names->count.fetch_add(1, std::memory_order_relaxed);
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

}  // namespace memlog
