// From a job's traces to its report. Baselines, budgets and the verdict itself are left to the policy.
#pragma once

#include "report/findings/job_judge.h"

namespace gpuleak {

Report judge_job(const Job& job, Symbols& symbols, const Judging& judging = {});

// For a job that is judged again and again. It reads only what is new, and judges a process that has ended only once.
// Growth changes slowly in an old job, so its report stands for a while unless something has happened.
class JobFollower {
 public:
  explicit JobFollower(Judging judging) : judging_(std::move(judging)) {}

  Report judge(const Job& job);

  // Judges only what comes after this call.
  void restart(const Job& job);

 private:
  void forget_what_is_gone(const Job& job);

  Judging judging_;
  Symbols symbols_;
  std::map<std::filesystem::path, TraceFollower> followed_;
  struct Latest {
    Report report;
    uint64_t facts, good_until;
  };
  std::optional<Latest> latest_;
  std::optional<JobJudge> ended_;
  std::map<std::filesystem::path, uint64_t> ended_traces_;  // with the time of their last change
};

}  // namespace gpuleak
