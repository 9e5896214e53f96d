// What a header says that other programs have done to the frame: calibration, and a change of unit.
#pragma once

#include "pipeline/frame/frame.h"
#include "pipeline/instrument/fields.h"

namespace nightjar {

struct StoredUnit {
  enum class Quantity { kAdu, kElectrons, kPhysical, kUnknown };
  Quantity quantity = Quantity::kAdu;
  bool per_second = false, per_coadd = false;
};

// The meaning of a BUNIT.
StoredUnit UnitNamed(std::string_view name);

// A master flat's level and a map's values mean the same in any unit.
bool IsUnitless(const FrameInfo& info);

// The unit of the frame's pixels.
StoredUnit UnitOfPixels(const Fields& fields, const FrameInfo& info);

// nullopt when the header does not speak of calibration.
std::optional<AppliedCalibration> StatedCalibration(const Fields& fields);

// Sets `unit` and `applied`. The type and the exposure must be known.
void ReadProcessing(const Fields& fields, FrameInfo& info, Warnings& warnings);

}  // namespace nightjar
