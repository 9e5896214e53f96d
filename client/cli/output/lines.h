// Frames, observations and products, one line each: in words, or as JSON.
#pragma once

#include <string>

#include "nightjar/v1/frame.pb.h"
#include "nightjar/v1/observation.pb.h"

namespace nightjar::cli {

std::string NameOf(v1::FrameStatus status);
std::string NameOf(v1::ObservationState state);

// In words, warnings go to stderr, each once. `server` says which of several daemons it comes from.
void PrintFrame(const v1::FrameResult& frame, bool json, const std::string& server = "");
void PrintAnswer(const v1::FrameAnswer& answer, bool json);
void PrintObservation(const v1::Observation& observation, bool json, const std::string& server = "");
void PrintProduct(const v1::ProductInfo& product, const std::string& file, bool json);

// "9 frames, 90 s, 560 x 560 px, FWHM 3.02 px, 5-sigma depth 21.3 ADU/s". The depth has the unit of the
// kind's first layer.
std::string StackInWords(const v1::StackSummary& stack, std::string_view kind_name);
// "RA 295.336725, Dec +40.159343, 0.3707 arcsec/px, y axis 182.04 deg east of north, ..."
std::string FieldInWords(const v1::SolvedField& field);
// "4 stacks, 1232 x 1230 px, 1104 sources", and how many of the stacks were resampled again.
std::string MosaicInWords(std::size_t stacks, int resampled, int width, int height, int sources);
// "good", "doubtful" or "not checked".
std::string VerdictInWords(const v1::StackSummary& stack);
// "1 frame", "2 frames"
std::string Counted(std::size_t count, const std::string& noun);

}  // namespace nightjar::cli
