#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/cpu/curve_loops.cc"
#include <hwy/foreach_target.h>

#include "pipeline/backend/curve_operation.h"
#include "pipeline/cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightjar::cpu::HWY_NAMESPACE {

void ExecuteCurve(const CurveOperation& operation) {
  RunAll(operation.formula, RunBand);
}

}  // namespace nightjar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightjar::cpu {

HWY_EXPORT(ExecuteCurve);

void Execute(const CurveOperation& operation) {
  HWY_DYNAMIC_DISPATCH(ExecuteCurve)(operation);
}

}  // namespace nightjar::cpu
#endif
