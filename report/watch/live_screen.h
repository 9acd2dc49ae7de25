// The alternate screen, and keys without Enter. Off a terminal, frames simply follow each other.
#pragma once

#include <termios.h>

#include <string>

namespace gpuleak {

class LiveScreen {
 public:
  LiveScreen();
  LiveScreen(const LiveScreen&) = delete;
  LiveScreen& operator=(const LiveScreen&) = delete;
  ~LiveScreen();

  bool is_terminal() const { return is_terminal_; }
  void show(const std::string& frame) const;

  // Returns false once the user has had enough.
  bool wait(double seconds) const;

 private:
  termios saved_{};
  bool is_terminal_, has_keys_;
};

}  // namespace gpuleak
