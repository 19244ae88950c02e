// With SPEEDMATRIX_SEPARATE_COMPILATION, the sweep is compiled here.

#include "speedmatrix/sweep/impl/sweep.ipp"
#include "speedmatrix/sweep/impl/check_plan.ipp"
