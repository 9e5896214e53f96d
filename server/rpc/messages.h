// Between the daemon's types and the API's.
#pragma once

#include "nightjar/v1/reducer.pb.h"
#include "server/intake/intake.h"

namespace nightjar {

inline constexpr std::size_t kChunkBytes = 1 << 20;
inline constexpr std::size_t kMostNameBytes = 200;  // of a workspace, detector, target or filter

// `stack` is the bounds of the stack that the frame's position refers to.
void Fill(const FrameView& frame, Rect stack, v1::FrameResult* message);
void Fill(const ObservationView& observation, v1::Observation* message);
void Fill(const Figure& figure, v1::Figure* message);
void Fill(const Answer& answer, v1::FrameAnswer* message);
void Fill(const DaemonStatus& status, v1::GetStatusResponse* message);

// Adds frames from the front of `frames` while the message has room, and says how many.
std::size_t FillPage(std::span<const FrameView> frames, Rect stack,
                     google::protobuf::RepeatedPtrField<v1::FrameResult>* message);

// Fills in the record, cards and flags. On an error, which names the frame, the record still identifies it.
absl::Status ReadHeader(const v1::FrameHeader& header, Submission* submission);
absl::Status CheckName(std::string_view what, const std::string& name);

}  // namespace nightjar
