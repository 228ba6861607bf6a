// Turns the bytes of a user's text file into UTF-8. PowerShell and Notepad write UTF-16.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct UConverter;

namespace memlog {

/// Goes by the file's byte order mark, and drops it. Names may hold any bytes, so a file that isn't marked as
/// UTF-16 or UTF-32 passes as it is, and what is malformed in one that is becomes `\xNN`.
class TextDecoder {
 public:
  /// `start` is the file's first piece.
  explicit TextDecoder(std::string_view start);

  [[nodiscard]] bool converts() const { return source_ != nullptr; }

  /// Takes the file's pieces in order, from the first. A character that is cut off waits for its rest.
  std::string decode(std::string_view piece);

 private:
  std::shared_ptr<UConverter> source_;
  size_t mark_bytes_ = 0;
};

/// The same for a whole file, or for its start.
inline std::string decoded_text(std::string_view bytes) { return TextDecoder(bytes).decode(bytes); }

}  // namespace memlog
