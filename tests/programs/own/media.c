// Buffers from FFmpeg's and libpng's allocation helpers.
#include <libavutil/buffer.h>
#include <libavutil/frame.h>
#include <png.h>

void* volatile kept;

__attribute__((noinline)) void make_frame(void) {
  AVFrame* frame = av_frame_alloc();
  frame->width = frame->height = 2000;
  frame->format = AV_PIX_FMT_GRAY8;
  av_frame_get_buffer(frame, 0);
  kept = frame;
}

__attribute__((noinline)) void take_from_pool(void) {
  kept = av_buffer_pool_get(av_buffer_pool_init(2000000, NULL));
}

__attribute__((noinline)) void make_rows(void) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
  kept = png_calloc(png, 500000);
  kept = png_malloc(png, 500000);
}

int main(void) {
  make_frame();
  take_from_pool();
  make_rows();
  return 0;
}
