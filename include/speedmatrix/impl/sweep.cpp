// With SPEEDMATRIX_SEPARATE_COMPILATION, the sweep and the scheduler are compiled here.

#include "speedmatrix/sweep/impl/sweep.ipp"
#include "speedmatrix/measure/impl/fixed_duration_scheduler.ipp"
#include "speedmatrix/sweep/impl/check_plan.ipp"
