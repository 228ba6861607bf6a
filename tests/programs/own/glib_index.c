// Fills GLib's containers, and makes objects with GObject, which is no wrapper.
// pkg-config: gobject-2.0
#include <glib-object.h>
#include <stdlib.h>

GHashTable* words;
GString* text;
GList* objects;

__attribute__((noinline)) void index_words(void) {
  words = g_hash_table_new(g_str_hash, g_str_equal);
  for (int i = 0; i < 30000; i++) {
    GArray* places = g_array_new(FALSE, FALSE, sizeof i);
    g_array_append_val(places, i);
    g_hash_table_insert(words, g_strdup_printf("word %d", i), places);
  }
}

__attribute__((noinline)) void append_word(gpointer word, gpointer places, gpointer unused) {
  g_string_append_printf(text, "%s\n", (const char*)word);
  g_assert(places != unused);
}

__attribute__((noinline)) void make_objects(int count) {
  for (int i = 0; i < count; i++) objects = g_list_prepend(objects, g_object_new(G_TYPE_OBJECT, NULL));
}

int main(int argc, char** argv) {
  index_words();
  text = g_string_new("");
  g_hash_table_foreach(words, append_word, NULL);
  if (argc > 1) make_objects(atoi(argv[1]));
  return 0;
}
