#include "frontend/host/hardware_detection.hpp"

#include "frontend/host/gpu_monitor.hpp"
#include "frontend/host/host_info.hpp"

namespace speedmatrix::frontend {
namespace {

void complete(hardware_info& given, const hardware_info& found) {
  for (const auto text : {&hardware_info::type, &hardware_info::gpu, &hardware_info::cpu, &hardware_info::os}) {
    if ((given.*text).empty()) given.*text = found.*text;
  }
  if (!given.gpu_count) given.gpu_count = found.gpu_count;
  if (!given.gpu_memory_gib) given.gpu_memory_gib = found.gpu_memory_gib;
}

void add_gpus(host_survey& survey, const std::string& ids) {
  const std::vector<gpu_reading> listed = list_gpus(ids);
  survey.gpus = ids.empty() ? gpus_in_use(listed) : listed;
  if (listed.empty() && !ids.empty()) survey.notes.push_back("nvidia-smi lists no GPU for --gpu-ids " + ids);
  if (survey.gpus.size() < listed.size()) {
    survey.notes.push_back("the report leaves out the idle GPUs, " +
                           std::to_string(listed.size() - survey.gpus.size()) + " of " + std::to_string(listed.size()) +
                           "; --gpu-ids chooses others");
  }
  if (!survey.gpus.empty()) complete(survey.hardware, describe_gpus(survey.gpus));
}

}  // namespace

host_survey survey_host(const run_request& request, std::optional<int> local_port, bool simulated) {
  host_survey survey{.hardware = request.hardware};
  const std::optional<bool> told = request.probes.server_is_local;
  if (simulated || !told.value_or(local_port.has_value())) return survey;
  if (const std::string forwarder = told ? "" : forwarder_on_port(*local_port); !forwarder.empty()) {
    survey.notes.push_back(forwarder + " forwards that port, so this host's hardware is not reported; " +
                           "--gpu names the server's");
    return survey;
  }
  add_gpus(survey, request.probes.gpu_ids);
  complete(survey.hardware, describe_this_host());
  return survey;
}

}  // namespace speedmatrix::frontend
