#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/cpu/census_loops.cc"
#include <hwy/foreach_target.h>

#include "pipeline/backend/census_operation.h"
#include "pipeline/cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightjar::cpu::HWY_NAMESPACE {

void ExecuteCensus(const CensusOperation& operation) {
  std::visit([](const auto& op) { RunAll(op, RunBand); }, operation.formula);
}

}  // namespace nightjar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightjar::cpu {

HWY_EXPORT(ExecuteCensus);

void Execute(const CensusOperation& operation) {
  HWY_DYNAMIC_DISPATCH(ExecuteCensus)(operation);
}

}  // namespace nightjar::cpu
#endif
