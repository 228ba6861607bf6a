#include "base/text_decoder.h"

#include <unicode/ucnv.h>

#include <array>
#include <utility>

#include "memlog/analysis/error.h"

namespace memlog {
namespace {

void require_success(UErrorCode status) {
  if (U_FAILURE(status)) throw Error(std::string("ICU can't decode text: ") + u_errorName(status));
}

}  // namespace

TextDecoder::TextDecoder(std::string_view start) {
  if (start.empty()) return;
  UErrorCode status = U_ZERO_ERROR;
  int32_t mark_bytes = 0;
  const char* found =
      ucnv_detectUnicodeSignature(start.data(), static_cast<int32_t>(start.size()), &mark_bytes, &status);
  // ICU also knows marks that plain text can start with, such as UTF-7's `+/v8`.
  const std::string_view encoding = found != nullptr ? found : "";
  if (encoding.starts_with("UTF-16") || encoding.starts_with("UTF-32")) {
    source_.reset(ucnv_open(found, &status), ucnv_close);
    ucnv_setToUCallBack(source_.get(), UCNV_TO_U_CALLBACK_ESCAPE, UCNV_ESCAPE_C, nullptr, nullptr, &status);
  }
  require_success(status);
  if (converts() || encoding == "UTF-8") mark_bytes_ = static_cast<size_t>(mark_bytes);
}

std::string TextDecoder::decode(std::string_view piece) {
  piece.remove_prefix(std::exchange(mark_bytes_, 0));
  if (!converts() || piece.empty()) return std::string(piece);
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer utf8(ucnv_open("UTF-8", &status));
  require_success(status);
  std::string text;
  std::array<UChar, 1024> pivot{};
  UChar* pivot_from = pivot.data();
  UChar* pivot_to = pivot.data();
  std::array<char, 4096> buffer{};
  const char* in = piece.data();
  do {
    status = U_ZERO_ERROR;
    char* out = buffer.data();
    ucnv_convertEx(utf8.getAlias(), source_.get(), &out, buffer.data() + buffer.size(), &in,
                   piece.data() + piece.size(), pivot.data(), &pivot_from, &pivot_to,
                   pivot.data() + pivot.size(), /*reset=*/0, /*flush=*/0, &status);
    text.append(buffer.data(), out);
  } while (status == U_BUFFER_OVERFLOW_ERROR);
  require_success(status);
  return text;
}

}  // namespace memlog
