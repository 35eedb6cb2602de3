#include "apps/jobs/render/encoders.h"

#include <fcntl.h>
#include <gif_lib.h>
#include <png.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <utility>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

class PngEncoder final : public Encoder {
 public:
  PngEncoder(sys::OutputFile& output, const FilmFormat& format) : output_(output), palette_(format.palette) {}

  void add(const Canvas& frame) override {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = frame.width();
    image.height = frame.height();
    image.format = PNG_FORMAT_RGB;
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::string encoded(bytes, '\0');
    if (png_image_write_to_memory(&image, encoded.data(), &bytes, 0, frame.colours(palette_).data(), 0, nullptr) == 0) {
      throw Error(fmt::format("libpng failed: {}; try a smaller ``width``", image.message));
    }
    output_.append({encoded.data(), bytes});
  }

 private:
  sys::OutputFile& output_;
  Palette palette_;
};

class GifEncoder final : public Encoder {
 public:
  GifEncoder(sys::OutputFile& output, const FilmFormat& format)
      : output_(output),
        palette_(format.palette),
        hundredths_(std::max(2, static_cast<int>(std::lround(100 / format.frames_per_second)))),
        gif_(EGifOpen(this, collect, nullptr)) {
    std::array<GifColorType, 256> colours{};
    for (size_t i = 0; i < colours.size(); ++i)
      colours[i] = {format.palette[i][0], format.palette[i][1], format.palette[i][2]};
    const ColorMapObject map{256, 8, false, colours.data()};
    check(gif_ != nullptr);
    EGifSetGifVersion(gif_.get(), true);
    constexpr std::array<uint8_t, 3> kLoopForEver{1, 0, 0};
    check(EGifPutScreenDesc(gif_.get(), format.width, format.height, 8, kPaper, &map) &&
          EGifPutExtensionLeader(gif_.get(), APPLICATION_EXT_FUNC_CODE) &&
          EGifPutExtensionBlock(gif_.get(), 11, "NETSCAPE2.0") &&
          EGifPutExtensionBlock(gif_.get(), 3, kLoopForEver.data()) && EGifPutExtensionTrailer(gif_.get()));
  }

  void add(const Canvas& frame) override {
    const GraphicsControlBlock control{DISPOSE_DO_NOT, false, hundredths_, NO_TRANSPARENT_COLOR};
    std::array<GifByteType, 4> extension{};
    EGifGCBToExtension(&control, extension.data());
    std::vector<uint8_t> pixels = frame.indices(palette_);  // The library writes to them.
    check(EGifPutExtension(gif_.get(), GRAPHICS_EXT_FUNC_CODE, 4, extension.data()) &&
          EGifPutImageDesc(gif_.get(), 0, 0, frame.width(), frame.height(), false, nullptr) &&
          EGifPutLine(gif_.get(), pixels.data(), static_cast<int>(pixels.size())));
    output_.append(std::exchange(encoded_, {}));
  }

  void finish() override {
    gif_.reset();
    output_.append(encoded_);
  }

 private:
  struct Closer {
    void operator()(GifFileType* gif) const { EGifCloseFile(gif, nullptr); }
  };

  /// The file is written outside the library, through which no exception may pass.
  static int collect(GifFileType* gif, const GifByteType* bytes, int count) {
    static_cast<GifEncoder*>(gif->UserData)->encoded_.append(bytes, bytes + count);
    return count;
  }

  static void check(bool succeeded) {
    if (!succeeded) throw Error("giflib failed; try a smaller ``width``");
  }

  sys::OutputFile& output_;
  Palette palette_;
  int hundredths_;
  std::string encoded_;
  std::unique_ptr<GifFileType, Closer> gif_;
};

/// Feeds ffmpeg through a socket, since a write to a broken pipe would raise a signal.
class Mp4Encoder final : public Encoder {
 public:
  Mp4Encoder(sys::OutputFile& output, const FilmFormat& format) : palette_(format.palette) {
    std::vector<std::string> words{"ffmpeg",
                                   "-loglevel",
                                   "error",
                                   "-y",
                                   "-f",
                                   "rawvideo",
                                   "-pixel_format",
                                   "rgb24",
                                   "-video_size",
                                   fmt::format("{}x{}", format.width, format.height),
                                   "-framerate",
                                   fmt::format("{}", format.frames_per_second),
                                   "-i",
                                   "-",
                                   "-pix_fmt",
                                   "yuv420p",
                                   "-f",
                                   "mp4",
                                   output.temporary_path()};
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw Error("cannot start ffmpeg: " + system_message(errno) + "; raise 'ulimit -n', or write a .gif");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    const int failure = posix_spawnp(&child_, "ffmpeg", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    feed_ = ends[1];
    if (failure == 0) return;
    close(feed_);
    refuse("MP4 needs ffmpeg ({}); install it, or write a .gif", system_message(failure));
  }
  Mp4Encoder(const Mp4Encoder&) = delete;
  Mp4Encoder& operator=(const Mp4Encoder&) = delete;
  ~Mp4Encoder() override {
    if (feed_ >= 0) wait();
  }

  void add(const Canvas& frame) override {
    const std::vector<Colour> colours = frame.colours(palette_);
    for (ConstBytes left = std::as_bytes(std::span(colours)); !left.empty();) {
      const ssize_t sent = send(feed_, left.data(), left.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) fail();
      left = left.subspan(std::max<ssize_t>(sent, 0));
    }
  }

  void finish() override {
    if (!wait()) fail();
  }

 private:
  [[noreturn]] static void fail() { throw Error("ffmpeg failed; see its message above, or write a .gif"); }

  bool wait() {
    close(std::exchange(feed_, -1));
    int status = -1;
    while (waitpid(child_, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0;
  }

  Palette palette_;
  pid_t child_ = 0;
  int feed_ = -1;
};

}  // namespace

std::unique_ptr<Encoder> open_png(sys::OutputFile& output, const FilmFormat& format) {
  return std::make_unique<PngEncoder>(output, format);
}
std::unique_ptr<Encoder> open_gif(sys::OutputFile& output, const FilmFormat& format) {
  return std::make_unique<GifEncoder>(output, format);
}
std::unique_ptr<Encoder> open_mp4(sys::OutputFile& output, const FilmFormat& format) {
  return std::make_unique<Mp4Encoder>(output, format);
}

}  // namespace spillway::jobs
