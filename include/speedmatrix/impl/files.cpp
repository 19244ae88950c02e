// With SPEEDMATRIX_SEPARATE_COMPILATION, the readers and writers of files are compiled here.

#include "speedmatrix/input/impl/model_config.ipp"
#include "speedmatrix/input/impl/prompt_file.ipp"
#include "speedmatrix/input/impl/quantities.ipp"
#include "speedmatrix/input/impl/trace_file.ipp"
#include "speedmatrix/report/impl/formats.ipp"
#include "speedmatrix/report/impl/request_file.ipp"
#include "speedmatrix/report/impl/result_file.ipp"
