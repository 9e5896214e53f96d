#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/cpu/difference_loops.cc"
#include <hwy/foreach_target.h>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightjar::cpu::HWY_NAMESPACE {

void ExecuteDifference(const DifferenceOperation& operation) {
  std::visit([](const auto& op) { RunAll(op, RunBand); }, operation.formula);
}

}  // namespace nightjar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightjar::cpu {

HWY_EXPORT(ExecuteDifference);

void Execute(const DifferenceOperation& operation) {
  HWY_DYNAMIC_DISPATCH(ExecuteDifference)(operation);
}

}  // namespace nightjar::cpu
#endif
