#include "report/supervise/witness.h"

#include "report/supervise/installation.h"
#include "support/system.h"

namespace gpuleak {
namespace {

constexpr uint64_t kPatience = 2'000'000'000, kBetweenResumes = 50'000'000;

// It is a program of its own, with the job's arguments, so that whoever picks processes by name or by command line
// picks it beside the launcher only when they pick the job too.
void become_witness(const std::vector<std::string>& command) {
  const std::filesystem::path program = witness_path();
  const std::string name = program.filename();
  std::vector<const char*> arguments{name.c_str()};
  for (const std::string& word : command) arguments.push_back(word.c_str());
  arguments.push_back(nullptr);
  char* no_variables[] = {nullptr};
  execve(program.c_str(), const_cast<char**>(arguments.data()), no_variables);
}

}  // namespace

Witness::Witness(pid_t job, const std::vector<std::string>& command)
    : helper_([&command] { become_witness(command); }) {
  helper_.send({reinterpret_cast<const char*>(&job), sizeof job});
  // Its first answer shows that it has its own name by now.
  helper_.send("?");
  ++unanswered_;
  if (socket() >= 0) wait_to_read(socket(), -1, kPatience);
}

std::vector<int> Witness::take_reported() {
  std::vector<int> signals;
  receive(signals, 0);
  return signals;
}

std::vector<int> Witness::take_all() {
  std::vector<int> signals;
  helper_.send("?");
  ++unanswered_;
  const uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + kPatience;
  while (unanswered_ != 0 && socket() >= 0 && clock_ns(CLOCK_MONOTONIC) < deadline) {
    helper_.resume();
    receive(signals, kBetweenResumes);
  }
  return signals;
}

void Witness::receive(std::vector<int>& signals, uint64_t nanoseconds) {
  for (const unsigned char byte : helper_.receive(nanoseconds)) {
    if (byte == 0) {
      --unanswered_;
    } else {
      signals.push_back(byte);
    }
  }
}

}  // namespace gpuleak
