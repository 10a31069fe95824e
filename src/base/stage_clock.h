// Where the time goes. With HEXFIT_STAGE_TIMES set, the CPU seconds of each stage are printed as the process ends.
#pragma once

#include <cstdint>

namespace hexfit {

enum class Stage : std::uint8_t {
  kImport,
  kSimplify,
  kLower,
  kPartition,
  kTile,
  kOrder,
  kEvict,
  kSolve,
  kAddress,
  kCheck,
  kEstimate,
};

/// While it lives, its thread's time is charged to `stage`, and not to the stage of a clock around it.
class StageClock {
 public:
  explicit StageClock(Stage stage);
  StageClock(const StageClock&) = delete;
  StageClock& operator=(const StageClock&) = delete;
  ~StageClock();

 private:
  int outer_;
};

}  // namespace hexfit
