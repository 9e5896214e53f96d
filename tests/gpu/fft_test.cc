// A full card is no failed card, whichever code cuFFT gives for it.
#include "gpu/runtime/fft.h"

#include <gtest/gtest.h>

#include "pipeline/backend/errors.h"
#include "tests/gpu/mock_cuda.h"

namespace nightjar::gpu {
namespace {

constexpr std::size_t kLittle = 20 << 20;

// On a card that is in the first state, and in the second once its idle memory has been given back.
absl::StatusCode Transform(const MockCard& before, const MockCard& after) {
  EXPECT_TRUE(LoadCufft().ok());
  TheMockCard() = before;
  FftPlans plans(nullptr, [&] { TheMockCard() = after; });
  const auto transform = [&] {
    plans.Execute(ForwardFft{{512, 512}, nullptr, nullptr});
    return absl::OkStatus();
  };
  return CatchingDeviceErrors(transform).code();
}

absl::StatusCode Transform(const MockCard& card) {
  return Transform(card, card);
}

TEST(Fft, APlanIsMadeInMemoryThatWasIdle) {
  for (const cufftResult code : {CUFFT_ALLOC_FAILED, CUFFT_INTERNAL_ERROR}) {
    EXPECT_EQ(Transform({.planning = code, .free_bytes = kLittle}, {}), absl::StatusCode::kOk);
    EXPECT_EQ(TheMockCard().transforms, 1);
  }
}

TEST(Fft, AFullCardLacksMemory) {
  for (const cufftResult code : {CUFFT_ALLOC_FAILED, CUFFT_INTERNAL_ERROR, CUFFT_EXEC_FAILED}) {
    EXPECT_EQ(Transform({.planning = code, .free_bytes = kLittle}), absl::StatusCode::kResourceExhausted);
    EXPECT_EQ(Transform({.executing = code, .free_bytes = kLittle}), absl::StatusCode::kResourceExhausted);
  }
}

TEST(Fft, AnyOtherFailureIsTheCards) {
  EXPECT_EQ(Transform({.planning = CUFFT_INTERNAL_ERROR}), absl::StatusCode::kInternal);
  EXPECT_EQ(Transform({.planning = CUFFT_INVALID_SIZE, .free_bytes = kLittle}), absl::StatusCode::kInternal);
  EXPECT_EQ(
      Transform({.planning = CUFFT_INTERNAL_ERROR, .fault = cudaErrorIllegalAddress, .free_bytes = kLittle}),
      absl::StatusCode::kInternal);
}

}  // namespace
}  // namespace nightjar::gpu
