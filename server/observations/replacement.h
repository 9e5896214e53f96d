// Keeps an observation's stored products from being lost to worse ones when it is finished again.
#pragma once

#include <optional>

#include "pipeline/engine/engine.h"
#include "server/storage/storage.h"

namespace nightjar {

// FailedPrecondition, naming what is missing and how to insist, if calibrations are lost, or if `finished`
// has no products because frames have failed.
absl::Status CheckNoWorse(const std::string& observation_id, const Finished& finished,
                          std::vector<std::string> calibration_losses);

// Stored products that can no longer be made again, because some of their frames have failed or gone.
struct Irreplaceable {
  SetAside destination;
  std::string warning;
};
// Frames that `results` exclude or reject are not lost.
std::optional<Irreplaceable> FindIrreplaceable(const Storage& storage, const FinishRecord& earlier,
                                               const std::vector<FrameResult>& results);

}  // namespace nightjar
