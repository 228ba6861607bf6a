#include "cli/full_screen.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string>
#include <thread>

#include "output/output.h"
#include "output/text_width.h"

namespace memlog::cli {
namespace {

constexpr std::array handled_signals{SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGABRT,
                                     SIGSEGV, SIGBUS,  SIGTSTP, SIGWINCH};

// Set before the handlers are, which have no other way to learn them.
int screen = -1;
bool reads_keys = false;
termios usual_keyboard{};
std::array<struct sigaction, handled_signals.size()> usual_actions{};

void send(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(screen, text.data(), text.size());
    if (written < 0 && errno != EINTR) return;
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
}

bool is_in_foreground() { return tcgetpgrp(STDIN_FILENO) == getpgrp(); }

void enter() {
  send("\x1b[?1049h\x1b[?25l");
  if (!reads_keys || !is_in_foreground()) return;
  termios keyboard = usual_keyboard;
  keyboard.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  keyboard.c_cc[VMIN] = 1;
  tcsetattr(STDIN_FILENO, TCSANOW, &keyboard);
}

void leave() {
  if (reads_keys && is_in_foreground()) tcsetattr(STDIN_FILENO, TCSANOW, &usual_keyboard);
  send("\x1b[?25h\x1b[?1049l");
}

void on_signal(int number);

void handle(int number) {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(number, &action, nullptr);
}

void on_signal(int number) {
  if (number == SIGWINCH) return;  // It has cut the wait short, which is all that is needed.
  const int saved_errno = errno;
  leave();
  std::signal(number, SIG_DFL);
  std::raise(number);
  // Only a suspended process gets here, once it is continued.
  handle(number);
  enter();
  errno = saved_errno;
}

}  // namespace

FullScreen::FullScreen(int descriptor) : descriptor_(descriptor) {
  screen = descriptor;
  reads_keys = is_in_foreground() && tcgetattr(STDIN_FILENO, &usual_keyboard) == 0;
  for (size_t i = 0; i < handled_signals.size(); ++i) {
    sigaction(handled_signals[i], nullptr, &usual_actions[i]);
    if (usual_actions[i].sa_handler != SIG_IGN) handle(handled_signals[i]);
  }
  enter();
}

FullScreen::~FullScreen() {
  leave();
  for (size_t i = 0; i < handled_signals.size(); ++i)
    sigaction(handled_signals[i], &usual_actions[i], nullptr);
}

void FullScreen::show(std::string_view text, std::string_view status) const {
  constexpr int usual_lines = 24;
  const Terminal terminal = detect_terminal(descriptor_);
  // Each line is erased just before it is written, since clearing the whole screen flickers.
  std::string frame = "\x1b[H";
  for (int line = 1; line < (terminal.lines > 0 ? terminal.lines : usual_lines); ++line) {
    const std::string_view next = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), next.size() + 1));
    frame.append("\x1b[2K").append(next).append("\r\n");
  }
  send(frame.append("\x1b[2K").append(start_of(status, terminal.columns - 1)));
}

bool FullScreen::wait_for_quit(std::chrono::milliseconds timeout) const {
  pollfd keyboard{reads_keys && is_in_foreground() ? STDIN_FILENO : -1, POLLIN, 0};
  if (poll(&keyboard, 1, static_cast<int>(timeout.count())) <= 0) return false;
  std::array<char, 64> keys{};
  const ssize_t count = read(STDIN_FILENO, keys.data(), keys.size());
  if (count > 0)
    return std::string_view(keys.data(), static_cast<size_t>(count)).find_first_of("qQ") !=
           std::string_view::npos;
  std::this_thread::sleep_for(timeout);
  return false;
}

}  // namespace memlog::cli
